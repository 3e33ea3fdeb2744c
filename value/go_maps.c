/* Recognizes Go's maps: chains of buckets before Go 1.24, and Swiss tables since. */
#include "containers.h"

enum { SLOTS = 8, LEAST_FULL_TOP_HASH = 5, CONTROL_EMPTY_BIT = 7 };
enum { FLAG_WRITING_BIT = 2, FLAG_SAME_SIZE_GROWTH_BIT = 3 };

struct draft {
    const struct type_origin *origin;
    struct walk *walk;
    struct value map; /* at WALK_ROOT */
    struct value key, value;
};

static const struct expr *field_of(const struct draft *draft, struct value object, const char *path)
{
    return number_in(draft->origin, part_at(draft->origin, object, path));
}

static struct value in_slot(const struct draft *draft, struct value group, const char *array)
{
    return element_in(draft->origin, part_at(draft->origin, group, array),
                      walk_get(draft->walk, WALK_SLOT));
}

static const struct expr *plus(const struct draft *draft, enum walk_variable variable, int amount)
{
    return expr_offset(draft->origin->trees, walk_get(draft->walk, variable), amount);
}

static const struct expr *is_at(const struct draft *draft, enum walk_variable variable,
                                const struct expr *value)
{
    return expr_binary(draft->origin->trees, EXPR_EQUAL, walk_get(draft->walk, variable), value);
}

/* Yields WALK_SLOT if it is full, and goes on to the next one. */
static void add_slot_rules(const struct draft *draft, const struct expr *is_empty)
{
    walk_set(draft->walk, WALK_FLAG, is_empty);
    walk_set(draft->walk, WALK_ITEM, address_in(draft->origin, draft->key));
    walk_set(draft->walk, WALK_VALUE, address_in(draft->origin, draft->value));
    walk_set(draft->walk, WALK_SLOT, plus(draft, WALK_SLOT, 1));
    walk_do_if(draft->walk, walk_get(draft->walk, WALK_FLAG), WALK_SKIP);
}

/*
 * WALK_INDEX counts the chains that have been begun. While a map grows, the old chains follow the
 * new ones, and an entry that has been moved is marked as empty in the old one.
 */
static void add_next_chain(const struct draft *draft)
{
    struct arena *trees = draft->origin->trees;
    struct walk *walk = draft->walk;
    const struct expr *is_needed = walk_get(walk, WALK_FLAG), *index = walk_get(walk, WALK_INDEX),
                      *count = walk_get(walk, WALK_OTHER);
    const struct expr *old_index = expr_binary(trees, EXPR_SUBTRACT, index, count);
    const struct expr *old_count =
        expr_binary(trees, EXPR_SHIFT_RIGHT, count,
                    expr_not(trees, expr_bits(trees, field_of(draft, draft->map, "flags"),
                                              FLAG_SAME_SIZE_GROWTH_BIT, 1)));
    struct value own =
        element_in(draft->origin, part_at(draft->origin, draft->map, "buckets"), index);
    struct value old =
        element_in(draft->origin, part_at(draft->origin, draft->map, "oldbuckets"), old_index);

    walk_set(walk, WALK_FLAG, expr_not(trees, walk_get(walk, WALK_NODE)));
    walk_set_if(walk, is_needed, WALK_NODE,
                expr_choose(trees, expr_binary(trees, EXPR_LESS, index, count),
                            address_in(draft->origin, own),
                            expr_choose(trees, expr_binary(trees, EXPR_LESS, old_index, old_count),
                                        address_in(draft->origin, old), expr_constant(trees, 0))));
    walk_set_if(walk, is_needed, WALK_INDEX, plus(draft, WALK_INDEX, 1));
    walk_do_if(walk, expr_not(trees, walk_get(walk, WALK_NODE)), WALK_END);
}

static void add_buckets(struct draft *draft)
{
    struct arena *trees = draft->origin->trees;
    struct walk *walk = draft->walk;
    struct value buckets = part_at(draft->origin, draft->map, "buckets");
    struct value bucket = value_at_variable(walk, type_target(buckets.type), WALK_NODE);
    const struct expr *is_used_up = is_at(draft, WALK_SLOT, expr_constant(trees, SLOTS));

    draft->key = in_slot(draft, bucket, "keys");
    draft->value = in_slot(draft, bucket, "values");
    walk_do_if(walk, expr_bits(trees, field_of(draft, draft->map, "flags"), FLAG_WRITING_BIT, 1),
               WALK_FAIL);
    walk_set(walk, WALK_OTHER,
             expr_binary(trees, EXPR_SHIFT_LEFT, expr_constant(trees, 1),
                         field_of(draft, draft->map, "B")));
    walk_begin_steps(walk, field_of(draft, draft->map, "count"));
    walk_set_if(walk, is_used_up, WALK_NODE, field_of(draft, bucket, "overflow"));
    walk_set_if(walk, is_used_up, WALK_SLOT, expr_constant(trees, 0));
    add_next_chain(draft);
    add_slot_rules(draft, expr_binary(trees, EXPR_LESS,
                                      number_in(draft->origin, in_slot(draft, bucket, "tophash")),
                                      expr_constant(trees, LEAST_FULL_TOP_HASH)));
}

/*
 * WALK_OTHER is the end of the present table's groups, and WALK_INDEX the place of the next table
 * in the directory. A table fills as many places as its depth is short of the map's.
 */
static void add_next_table(const struct draft *draft, struct value table)
{
    struct arena *trees = draft->origin->trees;
    struct walk *walk = draft->walk;
    const struct expr *is_needed = walk_get(walk, WALK_FLAG), *index = walk_get(walk, WALK_INDEX);
    struct value place =
        element_in(draft->origin, part_at(draft->origin, draft->map, "dirPtr"), index);
    struct value end =
        element_in(draft->origin, part_at(draft->origin, table, "groups.data"),
                   expr_offset(trees, field_of(draft, table, "groups.lengthMask"), 1));
    const struct expr *places =
        expr_binary(trees, EXPR_SHIFT_LEFT, expr_constant(trees, 1),
                    expr_binary(trees, EXPR_SUBTRACT, field_of(draft, draft->map, "globalDepth"),
                                field_of(draft, table, "localDepth")));
    const struct expr *is_past_end = expr_not(
        trees, expr_binary(trees, EXPR_LESS, index, field_of(draft, draft->map, "dirLen")));

    walk_set(walk, WALK_FLAG, is_at(draft, WALK_NODE, walk_get(walk, WALK_OTHER)));
    walk_do_if(walk, expr_choose(trees, is_needed, is_past_end, is_needed), WALK_END);
    walk_set_if(walk, is_needed, WALK_PHASE, number_in(draft->origin, place));
    walk_set_if(walk, is_needed, WALK_NODE, field_of(draft, table, "groups.data"));
    walk_set_if(walk, is_needed, WALK_OTHER, address_in(draft->origin, end));
    walk_set_if(walk, is_needed, WALK_INDEX, expr_binary(trees, EXPR_ADD, index, places));
}

/* A small map has no directory, and points at its only group instead. */
static void add_swiss_tables(struct draft *draft)
{
    const struct type_origin *origin = draft->origin;
    struct arena *trees = origin->trees;
    struct walk *walk = draft->walk;
    struct value directory = part_at(origin, draft->map, "dirPtr");
    const struct type *table_pointer = type_target(directory.type);
    struct value table = value_at_variable(
        walk, type_is_address(table_pointer) ? type_target(table_pointer) : NULL, WALK_PHASE);
    struct value groups = part_at(origin, table, "groups.data");

    if (!type_is_address(groups.type))
        return;
    struct value group = value_at_variable(walk, type_target(groups.type), WALK_NODE);
    const struct expr *next_group = plus(draft, WALK_NODE, (int)type_size(group.type));
    const struct expr *is_small = expr_not(trees, field_of(draft, draft->map, "dirLen"));
    const struct expr *is_used_up = is_at(draft, WALK_SLOT, expr_constant(trees, SLOTS));
    const struct expr *control =
        expr_binary(trees, EXPR_ADD, address_in(origin, part_at(origin, group, "ctrl")),
                    walk_get(walk, WALK_SLOT));

    draft->key = part_at(origin, in_slot(draft, group, "slots"), "key");
    draft->value = part_at(origin, in_slot(draft, group, "slots"), "elem");
    walk_do_if(walk, field_of(draft, draft->map, "writing"), WALK_FAIL);
    walk_set_if(walk, is_small, WALK_NODE, number_in(origin, directory));
    walk_set_if(walk, is_small, WALK_OTHER, next_group);
    walk_begin_steps(walk, field_of(draft, draft->map, "used"));
    walk_set_if(walk, is_used_up, WALK_NODE, next_group);
    walk_set_if(walk, is_used_up, WALK_SLOT, expr_constant(trees, 0));
    add_next_table(draft, table);
    add_slot_rules(draft, expr_bits(trees, expr_load(trees, control, 1), CONTROL_EMPTY_BIT, 1));
}

struct container go_map(const struct type_origin *origin, struct value pointer)
{
    struct arena *trees = origin->trees;
    const char *name = type_plain_name(type_target(pointer.type));

    if (!g_str_has_prefix(name, "hash<") && !g_str_has_prefix(name, "map<"))
        return (struct container){0};
    struct draft draft = {.origin = origin, .walk = walk_new(trees)};
    const struct expr *root = number_in(origin, pointer);

    draft.map = value_at_variable(draft.walk, type_target(pointer.type), WALK_ROOT);
    walk_do_if(draft.walk, expr_not(trees, walk_get(draft.walk, WALK_ROOT)), WALK_END);
    if (type_is_address(part_at(origin, draft.map, "buckets").type))
        add_buckets(&draft);
    else if (type_is_address(part_at(origin, draft.map, "dirPtr").type))
        add_swiss_tables(&draft);
    if (!draft.key.type)
        return (struct container){0};
    const struct expr *length =
        expr_choose(trees, root, field_of(&draft, pointer, "count used"), expr_constant(trees, 0));
    return walked_container(
        (struct container){.key = draft.key.type, .element = draft.value.type, .length = length},
        draft.walk, root);
}
