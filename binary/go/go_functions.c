/* Parses Go's function table (pclntab). */
#include "go_functions.h"

#include "../binary_private.h"
#include "base/cursor.h"

#define MAGIC_OF_1_18 0xfffffff0
#define MAGIC_OF_1_20 0xfffffff1

/* Offsets in the table's header, in a row of its index, in a record, and in the runtime's
 * moduledata. */
enum { HEADER_QUANTUM = 6, HEADER_COUNT = 8, HEADER_TEXT = 24, HEADER_NAMES = 32 };
enum { HEADER_VALUES = 56, HEADER_INDEX = 64 };
enum { ROW_RECORD = 4, ROW_BYTES = 8, MODULE_TEXT = 176 };
enum { RECORD_NAME = 4, RECORD_FRAME_SIZES = 16, RECORD_FLAGS_OF_1_18 = 37, RECORD_FLAGS = 41 };
enum { FLAG_WRITES_STACK_POINTER = 2 };

/*
 * After the magic number come two zeros, the size of the shortest instruction, and the size of a
 * pointer.
 */
static bool is_table(struct bytes table)
{
    uint64_t magic = bytes_number(table, 0, sizeof(uint32_t));
    uint64_t sizes = bytes_number(table, sizeof(uint32_t), sizeof(uint32_t));
    uint64_t names = bytes_number(table, HEADER_NAMES, sizeof(uint64_t));
    uint64_t index = bytes_number(table, HEADER_INDEX, sizeof(uint64_t));

    return (magic == MAGIC_OF_1_18 || magic == MAGIC_OF_1_20) &&
           (sizes == 0x08010000 || sizes == 0x08040000) && names > HEADER_INDEX && names < index &&
           index < table.size;
}

/*
 * In a position-independent file, the system's linker merges the table with other relocated data.
 */
static struct bytes find_table(struct binary *binary)
{
    static const char *const sections[] = {".gopclntab", ".data.rel.ro.gopclntab", ".data.rel.ro"};

    if (!binary_section_named(binary, ".go.buildinfo") &&
        !binary_section_named(binary, ".gopclntab"))
        return (struct bytes){0};
    for (size_t i = 0; i < G_N_ELEMENTS(sections); i++) {
        struct bytes all = elf_file_section_bytes(&binary->file, sections[i]);
        for (size_t offset = 0; offset < all.size; offset += sizeof(uint64_t)) {
            if (is_table(bytes_at(all.data + offset, all.size - offset)))
                return bytes_at(all.data + offset, all.size - offset);
        }
    }
    return (struct bytes){0};
}

struct bytes go_function_table(struct binary *binary)
{
    if (!binary->go_function_table) {
        struct bytes table = find_table(binary);
        binary->go_function_table = arena_copy(binary->arena, &table, sizeof(table));
    }
    return *binary->go_function_table;
}

/* Some linkers leave a relocated pointer as 0 in the file. */
static uint64_t pointer_in(struct binary *binary, struct bytes bytes, size_t offset)
{
    uint64_t pointer = bytes_number(bytes, offset, sizeof(uint64_t));
    FOR_EACH (struct section, section, binary->sections) {
        uintptr_t start = (uintptr_t)bytes.data - (uintptr_t)section->bytes;
        if (!pointer && section->bytes && start < section->size)
            pointer = binary_pointer_at(binary, section->address + start + offset);
    }
    return pointer;
}

/* From Go 1.26 on, the start of the text is only in moduledata, and not in the table's header. */
static uint64_t text_start(struct binary *binary, struct bytes table)
{
    return pointer_in(binary, table, HEADER_TEXT)
               ?: pointer_in(binary, elf_file_section_bytes(&binary->file, ".go.module"),
                             MODULE_TEXT);
}

static uint64_t function_count(struct bytes table)
{
    return MIN(bytes_number(table, HEADER_COUNT, sizeof(uint64_t)), table.size / ROW_BYTES);
}

static struct bytes bytes_from(struct bytes table, uint64_t offset)
{
    return offset < table.size ? bytes_at(table.data + offset, table.size - offset)
                               : (struct bytes){0};
}

/* The function's record is empty if the table is damaged at that row. */
static struct go_function function_in_row(struct bytes table, uint64_t text, uint64_t number)
{
    uint64_t index = bytes_number(table, HEADER_INDEX, sizeof(uint64_t));
    uint64_t row = index + number * ROW_BYTES;
    struct bytes record =
        bytes_from(table, index + bytes_number(table, row + ROW_RECORD, sizeof(uint32_t)));
    struct bytes name = bytes_from(table, bytes_number(table, HEADER_NAMES, sizeof(uint64_t)) +
                                              bytes_number(record, RECORD_NAME, sizeof(uint32_t)));
    bool is_whole = name.data && memchr(name.data, 0, name.size);

    return (struct go_function){
        .code = {.start = text + bytes_number(table, row, sizeof(uint32_t)),
                 .end = text + bytes_number(table, row + ROW_BYTES, sizeof(uint32_t))},
        .name = is_whole ? (const char *)name.data : "",
        .record = is_whole ? record : (struct bytes){0}};
}

bool go_function_at(struct binary *binary, uint64_t address, struct go_function *function)
{
    struct bytes table = go_function_table(binary);
    uint64_t text = table.size ? text_start(binary, table) : 0;

    for (uint64_t low = 0, high = function_count(table); low < high;) {
        uint64_t middle = low + (high - low) / 2;
        *function = function_in_row(table, text, middle);
        if (address < function->code.start)
            high = middle;
        else if (address >= function->code.end)
            low = middle + 1;
        else
            return function->record.size;
    }
    return false;
}

struct bytes go_function_record(struct binary *binary, uint64_t entry)
{
    struct go_function function;
    return go_function_at(binary, entry, &function) && function.code.start == entry
               ? function.record
               : (struct bytes){0};
}

bool go_function_changes_stack(struct binary *binary, const struct go_function *function)
{
    bool is_old = bytes_number(go_function_table(binary), 0, sizeof(uint32_t)) == MAGIC_OF_1_18;
    return bytes_number(function->record, is_old ? RECORD_FLAGS_OF_1_18 : RECORD_FLAGS, 1) &
           FLAG_WRITES_STACK_POINTER;
}

/*
 * The table has pairs: a zigzag-encoded change of the frame size, and the length of the code that
 * has that size.
 */
int64_t go_frame_size(struct binary *binary, const struct go_function *function, uint64_t address)
{
    struct bytes table = go_function_table(binary);
    uint64_t offset = bytes_number(function->record, RECORD_FRAME_SIZES, sizeof(uint32_t));
    struct cursor cursor =
        cursor_at(table, bytes_number(table, HEADER_VALUES, sizeof(uint64_t)) + offset);
    uint64_t size = -1, end = function->code.start;

    for (uint64_t change; offset && (change = cursor_uleb(&cursor));) {
        size += change & 1 ? ~(change >> 1) : change >> 1;
        end += cursor_uleb(&cursor) * bytes_number(table, HEADER_QUANTUM, 1);
        if (address < end)
            return size <= INT32_MAX ? (int64_t)size : -1;
    }
    return -1;
}

GArray *go_function_symbols(struct binary *binary)
{
    GArray *symbols = ARRAY_OF(struct symbol);
    struct bytes table = go_function_table(binary);
    uint64_t text = table.size ? text_start(binary, table) : 0;

    for (uint64_t i = 0; i < function_count(table); i++) {
        struct go_function function = function_in_row(table, text, i);
        struct symbol symbol = {.name = function.name,
                                .address = function.code.start,
                                .size = function.code.end - function.code.start,
                                .type = SYMBOL_FUNCTION};
        if (function.record.size && function.code.end > function.code.start &&
            binary_is_code(binary, symbol.address))
            g_array_append_val(symbols, symbol);
    }
    return symbols;
}
