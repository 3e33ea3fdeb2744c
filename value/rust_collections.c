/* Recognizes Rust's hash tables and B-trees, as maps and as sets. */
#include "containers.h"

enum { CONTROL_EMPTY_BIT = 7 };

/* A set holds a map whose values take no space. `held` is that member, which a map lacks. */
static struct container collection_of(struct container map, struct value held)
{
    return held.type ? (struct container){.element = map.key, .length = map.length} : map;
}

/* The entries lie below the control bytes, in reverse order. */
struct container rust_hash_table(const struct type_origin *origin, struct value collection)
{
    const char *path = "base.table base.map.table";
    struct arena *trees = origin->trees;
    struct walk *walk = walk_new(trees);
    struct value table = part_at(origin, value_at_variable(walk, collection.type, WALK_ROOT), path);
    const struct type *pair = template_type_of(table.type, 0);
    struct value entry = value_at_variable(walk, pair, WALK_SLOT);
    struct value key = part_at(origin, entry, "__0"), value = part_at(origin, entry, "__1");
    const struct expr *index = walk_get(walk, WALK_INDEX), *controls = walk_get(walk, WALK_NODE);
    const struct expr *control = expr_load(trees, expr_binary(trees, EXPR_ADD, controls, index), 1);
    const struct expr *distance =
        expr_binary(trees, EXPR_MULTIPLY, index, expr_constant(trees, type_size(pair)));
    struct container map = {
        .key = key.type,
        .element = value.type,
        .length =
            number_in(origin, part_at(origin, part_at(origin, collection, path), "table.items"))};

    if (!key.type || !value.type)
        return (struct container){0};
    walk_set(walk, WALK_NODE, number_in(origin, part_at(origin, table, "table.ctrl.pointer")));
    walk_set(walk, WALK_OTHER, number_in(origin, part_at(origin, table, "table.bucket_mask")));
    walk_begin_steps(walk, number_in(origin, part_at(origin, table, "table.items")));
    walk_do_if(walk, expr_binary(trees, EXPR_LESS, walk_get(walk, WALK_OTHER), index), WALK_END);
    walk_set(walk, WALK_FLAG, expr_bits(trees, control, CONTROL_EMPTY_BIT, 1));
    walk_set(walk, WALK_INDEX, expr_offset(trees, index, 1));
    walk_do_if(walk, walk_get(walk, WALK_FLAG), WALK_SKIP);
    walk_set(walk, WALK_SLOT, expr_binary(trees, EXPR_SUBTRACT, controls, distance));
    walk_set(walk, WALK_ITEM, address_in(origin, key));
    walk_set(walk, WALK_VALUE, address_in(origin, value));
    return walked_container(collection_of(map, part_at(origin, collection, "base.map")), walk,
                            address_in(origin, collection));
}

/* Returns what an Option holds if it is Some. */
static struct value payload_of(const struct type_origin *origin, struct value option)
{
    struct container choice = rust_enum(origin, option);

    for (unsigned i = 0; i < choice.alternative_count; i++) {
        if (g_strcmp0(choice.alternatives[i].name, "Some") == 0)
            return choice.alternatives[i].payload;
    }
    return (struct value){0};
}

/*
 * The walk is at edge WALK_INDEX of a node of height WALK_SLOT, and the key of that index follows
 * the edge. WALK_PHASE is set once the subtree below the edge is finished.
 */
static void add_tree_step(const struct type_origin *origin, struct walk *walk, struct value leaf)
{
    struct arena *trees = origin->trees;
    struct value parent = first_pointer_in(payload_of(origin, part_at(origin, leaf, "parent")));
    struct value internal =
        value_at_variable(walk, parent.type ? type_target(parent.type) : NULL, WALK_NODE);
    const struct expr *index = walk_get(walk, WALK_INDEX), *height = walk_get(walk, WALK_SLOT),
                      *flag = walk_get(walk, WALK_FLAG);
    const struct expr *edge =
        address_in(origin, element_in(origin, part_at(origin, internal, "edges"), index));
    const struct expr *index_in_parent = address_in(origin, part_at(origin, leaf, "parent_idx"));

    walk_set(walk, WALK_FLAG,
             expr_binary(trees, EXPR_BOTH, height, expr_not(trees, walk_get(walk, WALK_PHASE))));
    walk_set_if(walk, flag, WALK_NODE, expr_load(trees, edge, sizeof(uint64_t)));
    walk_set_if(walk, flag, WALK_SLOT, expr_offset(trees, height, -1));
    walk_set_if(walk, flag, WALK_INDEX, expr_constant(trees, 0));
    walk_do_if(walk, flag, WALK_SKIP);

    walk_set(walk, WALK_PHASE,
             expr_not(trees, expr_binary(trees, EXPR_LESS, index,
                                         number_in(origin, part_at(origin, leaf, "len")))));
    flag = walk_get(walk, WALK_PHASE);
    walk_set_if(walk, flag, WALK_INDEX, expr_load(trees, index_in_parent, sizeof(uint16_t)));
    walk_set_if(walk, flag, WALK_NODE, number_in(origin, parent));
    walk_set_if(walk, flag, WALK_SLOT, expr_offset(trees, height, 1));
    walk_do_if(walk, flag, WALK_SKIP);

    walk_set(walk, WALK_ITEM,
             address_in(origin, element_in(origin, part_at(origin, leaf, "keys"), index)));
    walk_set(walk, WALK_VALUE,
             address_in(origin, element_in(origin, part_at(origin, leaf, "vals"), index)));
    walk_set(walk, WALK_INDEX, expr_offset(trees, index, 1));
}

struct container rust_tree(const struct type_origin *origin, struct value collection)
{
    struct walk *walk = walk_new(origin->trees);
    struct value object = value_at_variable(walk, collection.type, WALK_ROOT);
    struct value root = payload_of(origin, part_at(origin, object, "root map.root"));
    struct value top = part_at(origin, root, "node.pointer");
    const char *length = "length map.length";

    if (!type_is_address(top.type))
        return (struct container){0};
    struct value leaf = value_at_variable(walk, type_target(top.type), WALK_NODE);
    struct container map = {.key = template_type_of(leaf.type, 0),
                            .element = template_type_of(leaf.type, 1),
                            .length = number_in(origin, part_at(origin, collection, length))};

    walk_set(walk, WALK_NODE, number_in(origin, top));
    walk_set(walk, WALK_SLOT, number_in(origin, part_at(origin, root, "height")));
    walk_begin_steps(walk, number_in(origin, part_at(origin, object, length)));
    add_tree_step(origin, walk, leaf);
    return map.key ? walked_container(collection_of(map, part_at(origin, collection, "map")), walk,
                                      address_in(origin, collection))
                   : (struct container){0};
}
