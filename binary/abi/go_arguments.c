/* Reads a Go function's argument layout from the runtime's function table. */
#include "go_arguments.h"

#include "../go/go_functions.h"
#include "base/units.h"

/*
 * Offsets in a function's _func record, which Go 1.20 made longer. The record's last byte is the
 * number of its funcdata entries.
 */
enum {
    RECORD_ARGUMENT_BYTES = 8,
    RECORD_TABLE_COUNT = 28,
    OLD_RECORD_BYTES = 40,
    RECORD_BYTES = 44
};
enum { DATA_OF_ARGUMENTS = 5 };
/*
 * Tracebacks print arguments from a layout that has an offset and a size for each scalar, mixed
 * with these marks.
 */
enum { MARK_END = 0xff, MARK_OPEN = 0xfe, MARK_CLOSE = 0xfd, FIRST_MARK = 0xf0 };

int64_t go_argument_bytes(struct binary *binary, uint64_t entry)
{
    struct bytes record = go_function_record(binary, entry);
    return record.size ? (int32_t)bytes_number(record, RECORD_ARGUMENT_BYTES, sizeof(int32_t)) : -1;
}

static struct bytes traceback_layout(struct binary *binary, uint64_t entry)
{
    struct bytes record = go_function_record(binary, entry), layout = {0};
    uint64_t old_base = symbol_address(binary, "go.func.*");
    uint64_t base = old_base ?: symbol_address(binary, "go:func.*");
    size_t size = old_base ? OLD_RECORD_BYTES : RECORD_BYTES;
    uint64_t index = bytes_number(record, RECORD_TABLE_COUNT, sizeof(uint32_t)) + DATA_OF_ARGUMENTS;
    uint64_t offset = bytes_number(record, size + index * sizeof(uint32_t), sizeof(uint32_t));

    if (base && bytes_number(record, size - 1, 1) > DATA_OF_ARGUMENTS && offset != UINT32_MAX)
        layout.data = binary_bytes(binary, base + offset, &layout.size);
    return layout.data ? layout : (struct bytes){0};
}

/*
 * The layout lists only the first few parameters, and omits a generic function's dictionary. The
 * first register parameter is spilled after the results, so it follows a gap of at least their
 * size.
 */
int64_t go_results_offset(struct binary *binary, uint64_t entry, int64_t result_bytes)
{
    struct bytes layout = traceback_layout(binary, entry);
    const struct symbol *symbol = symbol_at(binary, entry);
    int64_t stack_end = 0;

    if (!symbol || strchr(symbol->name, '['))
        return -1;
    for (const uint8_t *at = layout.data; at && at + 1 < layout.data + layout.size; at++) {
        if (*at == MARK_END)
            return go_argument_bytes(binary, entry) - result_bytes;
        if (*at == MARK_OPEN || *at == MARK_CLOSE)
            continue;
        if (*at >= FIRST_MARK)
            break;
        if (*at >= stack_end + result_bytes && *at % WORD_BYTES == 0)
            return *at - result_bytes;
        stack_end = at[0] + at[1];
        at++;
    }
    return -1;
}
