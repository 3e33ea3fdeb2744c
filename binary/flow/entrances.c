#include "binary/entrances.h"

#include "../binary_private.h"
#include "../elf/unwind_index.h"
#include "binary/arch.h"
#include "binary/callers.h"
#include "binary/jumps.h"
#include "binary/symbols.h"

/* Random bytes often look like a short branch, so a branch over this distance is verified. */
enum { SHORT_BRANCH_BYTES = 136 };
/* A table has no stated end. This many entries in a row that lead elsewhere are past it. */
enum { MOST_FOREIGN_ENTRIES = 256 };

struct entrances {
    struct binary *binary;
    struct range code;
    uint8_t *bits;
    const struct code *function; /* the one that is being added */
};

static void mark(struct entrances *entrances, uint64_t address)
{
    uint64_t offset = address - entrances->code.start;
    if (offset < entrances->code.end - entrances->code.start)
        entrances->bits[offset / 8] |= 1 << offset % 8;
}

bool entrances_are_in(const struct entrances *entrances, struct range range)
{
    for (uint64_t address = range.start; address < range.end; address++) {
        uint64_t offset = address - entrances->code.start;
        if (offset >= entrances->code.end - entrances->code.start ||
            entrances->bits[offset / 8] >> offset % 8 & 1)
            return true;
    }
    return false;
}

static bool is_short(uint64_t address, uint64_t target)
{
    return MAX(address, target) - MIN(address, target) <= SHORT_BRANCH_BYTES;
}

static void mark_long_branch(uint64_t address, uint64_t target, void *entrances)
{
    if (!is_short(address, target))
        mark(entrances, target);
}

struct entrances *entrances_new(struct binary *binary)
{
    struct entrances *entrances = g_new(struct entrances, 1);
    struct range code = binary_range_of_code(binary);
    size_t count;
    const struct symbol *symbols = symbols_all(binary, &count);

    *entrances = (struct entrances){
        .binary = binary, .code = code, .bits = g_malloc0((code.end - code.start) / 8 + 1)};
    for (size_t i = 0; i < count; i++)
        mark(entrances, symbols[i].address);
    binary_each_possible_branch(binary, mark_long_branch, entrances);
    return entrances;
}

void entrances_free(struct entrances *entrances)
{
    g_free(entrances->bits);
    g_free(entrances);
}

static bool covers(const struct code *code, uint64_t address)
{
    const struct instruction *instruction = code_before(code, address);
    return instruction && address < instruction->address + instruction->size;
}

/* A branch in code that cannot be decoded counts, but one in the padding does not. */
static void mark_branch_of_neighbour(uint64_t address, uint64_t target, void *data)
{
    struct entrances *entrances = data;

    if (!is_short(address, target) || !covers(entrances->function, target) ||
        covers(entrances->function, address))
        return;
    g_autoptr(Code) other = code_around(entrances->binary, address, NULL);
    if (!other || !covers(other, address) || code_before(other, address)->target == target)
        mark(entrances, target);
}

static void scan_neighbours(struct entrances *entrances, const struct section *section,
                            struct range near)
{
    near.start = MAX(near.start, section->address);
    near.end = MIN(near.end, section->address + section->size);
    if (near.start < near.end)
        entrances->binary->arch->each_possible_branch(
            bytes_at(section->bytes + (near.start - section->address), near.end - near.start),
            near.start, mark_branch_of_neighbour, entrances);
}

/* Adds what enters a contiguous part of the function from outside its instructions. */
static bool add_part(struct entrances *entrances, struct range part)
{
    const struct section *section = binary_section_at(entrances->binary, part.start);
    g_autoptr(GArray) pads = ARRAY_OF(uint64_t);
    bool has_all_pads = unwind_index_landing_pads(entrances->binary, part.start, pads);

    FOR_EACH (uint64_t, pad, pads)
        mark(entrances, *pad);
    mark(entrances, part.start);
    scan_neighbours(entrances, section,
                    (struct range){.start = part.start - MIN(part.start, SHORT_BRANCH_BYTES),
                                   .end = part.start});
    scan_neighbours(entrances, section,
                    (struct range){.start = part.end, .end = part.end + SHORT_BRANCH_BYTES});
    return has_all_pads;
}

enum table_kind { TABLE_OF_POINTERS, TABLE_OF_OFFSETS };

/* Returns whether the data is a table of this kind that leads into the function. */
static bool mark_table(struct entrances *entrances, uint64_t table, enum table_kind kind,
                       GHashTable *other_tables)
{
    struct binary *binary = entrances->binary;
    unsigned step = kind == TABLE_OF_POINTERS ? sizeof(uint64_t) : sizeof(int32_t), foreign = 0;
    struct bytes bytes = {0};
    bool leads_inside = false;

    bytes.data = binary_bytes(binary, table, &bytes.size);
    for (size_t at = 0; bytes.data && at + step <= bytes.size && foreign < MOST_FOREIGN_ENTRIES;
         at += step) {
        uint64_t target = kind == TABLE_OF_POINTERS
                              ? binary_pointer_at(binary, table + at)
                              : table + (int32_t)bytes_number(bytes, at, step);
        bool is_label = code_at(entrances->function, target);

        /* A table of labels may have empty entries. */
        if ((at && g_hash_table_contains(other_tables, KEY(table + at))) ||
            (target && !binary_is_code(binary, target)))
            break;
        if (is_label)
            mark(entrances, target);
        leads_inside |= is_label;
        foreign = is_label ? 0 : foreign + 1;
    }
    return leads_inside;
}

static bool has_computed_switch(struct binary *binary, const struct code *code)
{
    FOR_EACH (struct instruction, at, code->instructions) {
        if (at->flow == FLOW_JUMP && !at->target && jump_is_switch(binary, code, at))
            return true;
    }
    return false;
}

/* Any data that the function refers to is tried as a table. */
static bool add_jump_tables(struct entrances *entrances)
{
    const struct code *code = entrances->function;
    g_autoptr(GHashTable) tables = g_hash_table_new(NULL, NULL);
    GHashTableIter iterator;
    bool has_table = false;

    FOR_EACH (struct instruction, at, code->instructions) {
        uint64_t address = at->table ?: at->reference ?: at->immediate;
        if (address && !binary_is_code(entrances->binary, address))
            g_hash_table_add(tables, KEY(address));
    }
    g_hash_table_iter_init(&iterator, tables);
    for (void *table; g_hash_table_iter_next(&iterator, &table, NULL);) {
        has_table |= mark_table(entrances, GPOINTER_TO_SIZE(table), TABLE_OF_POINTERS, tables);
        has_table |= mark_table(entrances, GPOINTER_TO_SIZE(table), TABLE_OF_OFFSETS, tables);
    }
    return has_table || !has_computed_switch(entrances->binary, code);
}

bool entrances_add_function(struct entrances *entrances, const struct code *code)
{
    const struct binary_guide *guide = &entrances->binary->guide;
    bool is_known = code->is_complete, takes_label = false, has_entry = false;
    uint64_t part_start = 0;

    entrances->function = code;
    FOR_EACH (struct instruction, at, code->instructions) {
        uint64_t taken = at->reference ?: at->immediate;

        part_start = part_start ?: at->address;
        if (at->flow == FLOW_CALL || !code_at(code, at->target))
            mark(entrances, at->target);
        if (covers(code, taken)) {
            takes_label |= !guide->is_entry(guide->state, taken);
            mark(entrances, taken);
        }
        if (code_next(code, at))
            continue;
        is_known &=
            add_part(entrances, (struct range){.start = part_start, .end = at->address + at->size});
        has_entry = has_entry || guide->is_entry(guide->state, part_start);
        part_start = 0;
    }
    /* Any label may be computed from another. A cold part alone lacks its function's tables. */
    return is_known && has_entry &&
           (!code->has_indirect_jump || (add_jump_tables(entrances) && !takes_label));
}
