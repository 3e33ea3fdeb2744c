/* Builds and caches the index of each scope's declarations and blocks. */
#include "scope_index.h"

#include "../instances_private.h"
#include "dwarf/statements.h"

struct block_range {
    struct range range;    /* first, since its start is the key */
    uint64_t furthest_end; /* of this range and those that are sorted before it */
    Dwarf_Die block;
};

struct scope_index {
    GArray *declarations, *blocks_without_ranges; /* Dwarf_Die */
    GArray *block_ranges;
};

static void free_index(void *data)
{
    struct scope_index *index = data;
    g_array_unref(index->declarations);
    g_array_unref(index->blocks_without_ranges);
    g_array_unref(index->block_ranges);
    g_free(index);
}

static void add_block(struct scope_index *index, Dwarf_Die block)
{
    if (!dwarf_hasattr(&block, DW_AT_low_pc) && !dwarf_hasattr(&block, DW_AT_ranges)) {
        g_array_append_val(index->blocks_without_ranges, block);
        return;
    }
    struct block_range each = {.block = block};
    Dwarf_Addr base;

    for (ptrdiff_t at = 0;
         (at = dwarf_ranges(&block, at, &base, &each.range.start, &each.range.end)) > 0;)
        g_array_append_val(index->block_ranges, each);
}

static struct scope_index *index_new(Dwarf_Die *scope)
{
    struct scope_index *index = g_new(struct scope_index, 1);
    uint64_t furthest_end = 0;

    *index = (struct scope_index){.declarations = ARRAY_OF(Dwarf_Die),
                                  .blocks_without_ranges = ARRAY_OF(Dwarf_Die),
                                  .block_ranges = ARRAY_OF(struct block_range)};
    FOR_EACH_CHILD (child, scope) {
        int tag = dwarf_tag(&child);
        if (tag == DW_TAG_lexical_block)
            add_block(index, child);
        else if (tag == DW_TAG_formal_parameter || tag == DW_TAG_GNU_formal_parameter_pack ||
                 tag == DW_TAG_variable || tag == DW_TAG_imported_declaration)
            g_array_append_val(index->declarations, child);
    }
    g_array_sort(index->block_ranges, compare_starts);
    FOR_EACH (struct block_range, each, index->block_ranges) {
        furthest_end = MAX(furthest_end, each->range.end);
        each->furthest_end = furthest_end;
    }
    return index;
}

static const struct scope_index *index_of(struct debug_info *info, Dwarf_Die *scope)
{
    if (!info->scope_indexes)
        info->scope_indexes =
            arena_adopt(info->arena, g_hash_table_new_full(NULL, NULL, NULL, free_index),
                        (GDestroyNotify)g_hash_table_unref);
    struct scope_index *index = g_hash_table_lookup(info->scope_indexes, scope->addr);
    if (!index) {
        index = index_new(scope);
        g_hash_table_insert(info->scope_indexes, scope->addr, index);
    }
    return index;
}

const GArray *scope_declarations(struct debug_info *info, Dwarf_Die *scope)
{
    return index_of(info, scope)->declarations;
}

static int compare_dies(const void *a, const void *b)
{
    return COMPARE((uintptr_t)((const Dwarf_Die *)a)->addr,
                   (uintptr_t)((const Dwarf_Die *)b)->addr);
}

GArray *scope_blocks_at(struct debug_info *info, Dwarf_Die *scope, uint64_t address)
{
    const struct scope_index *index = index_of(info, scope);
    GArray *blocks = g_array_copy(index->blocks_without_ranges);

    for (size_t i = count_elements_up_to(index->block_ranges, address); i-- > 0;) {
        const struct block_range *each = &g_array_index(index->block_ranges, struct block_range, i);
        if (each->furthest_end <= address)
            break;
        if (address < each->range.end)
            g_array_append_val(blocks, each->block);
    }
    g_array_sort(blocks, compare_dies);
    return blocks;
}

static const void *innermost_scope(struct debug_info *info, Dwarf_Die *scope, uint64_t address,
                                   unsigned depth)
{
    g_autoptr(GArray) blocks = scope_blocks_at(info, scope, address);

    for (unsigned i = 0; depth < MOST_DIE_DEPTH && i < blocks->len; i++) {
        Dwarf_Die *block = &g_array_index(blocks, Dwarf_Die, i);
        const void *inner = innermost_scope(info, block, address, depth + 1);
        if (inner != block->addr || dwarf_haspc(block, address) > 0)
            return inner;
    }
    return scope->addr;
}

const void *place_scope_key(const struct place *place)
{
    return innermost_scope(info_of(place->instance), instance_die(place->instance), place->address,
                           0);
}
