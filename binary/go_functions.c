#include "go_functions.h"

#include "binary_private.h"

#define MAGIC_OF_1_18 0xfffffff0
#define MAGIC_OF_1_20 0xfffffff1

/* Offsets in the table's header, in a row of its index, and in the runtime's moduledata. */
enum { HEADER_COUNT = 8, HEADER_TEXT = 24, HEADER_NAMES = 32, HEADER_INDEX = 64 };
enum { ROW_RECORD = 4, ROW_BYTES = 8, RECORD_NAME = 4, MODULE_TEXT = 176 };

struct bytes go_function_table(struct binary *binary)
{
    struct bytes table = elf_file_section_bytes(&binary->file, ".gopclntab");
    if (!table.size)
        table = elf_file_section_bytes(&binary->file, ".data.rel.ro.gopclntab");
    uint64_t magic = bytes_number(table, 0, sizeof(uint32_t));
    return magic == MAGIC_OF_1_18 || magic == MAGIC_OF_1_20 ? table : (struct bytes){0};
}

/* From Go 1.26 on, the header no longer has it. */
static uint64_t text_start(struct binary *binary, struct bytes table)
{
    return bytes_number(table, HEADER_TEXT, sizeof(uint64_t))
               ?: bytes_number(elf_file_section_bytes(&binary->file, ".go.module"), MODULE_TEXT,
                               sizeof(uint64_t));
}

GArray *go_function_symbols(struct binary *binary)
{
    GArray *symbols = ARRAY_OF(struct symbol);
    struct bytes table = go_function_table(binary);
    uint64_t count =
        MIN(bytes_number(table, HEADER_COUNT, sizeof(uint64_t)), table.size / ROW_BYTES);
    uint64_t names = bytes_number(table, HEADER_NAMES, sizeof(uint64_t));
    uint64_t index = bytes_number(table, HEADER_INDEX, sizeof(uint64_t)),
             text = text_start(binary, table);

    for (uint64_t row = index; count--; row += ROW_BYTES) {
        uint64_t start = bytes_number(table, row, sizeof(uint32_t)),
                 end = bytes_number(table, row + ROW_BYTES, sizeof(uint32_t));
        uint64_t record = index + bytes_number(table, row + ROW_RECORD, sizeof(uint32_t));
        uint64_t name = names + bytes_number(table, record + RECORD_NAME, sizeof(uint32_t));

        if (name >= table.size || !memchr(table.data + name, 0, table.size - name) ||
            end <= start || !binary_is_code(binary, text + start))
            continue;
        struct symbol symbol = {.name = (const char *)table.data + name,
                                .address = text + start,
                                .size = end - start,
                                .type = SYMBOL_FUNCTION};
        g_array_append_val(symbols, symbol);
    }
    return symbols;
}
