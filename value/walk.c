#include "value/walk.h"

struct walk *walk_new(struct arena *trees)
{
    struct walk walk = {.trees = trees, .rules = arena_array(trees, sizeof(struct walk_rule))};
    return arena_copy(trees, &walk, sizeof(walk));
}

const struct expr *walk_get(const struct walk *walk, enum walk_variable variable)
{
    return expr_of(walk->trees, (struct expr){.op = EXPR_WALK_VARIABLE, .value = variable});
}

void walk_set_if(struct walk *walk, const struct expr *when, enum walk_variable variable,
                 const struct expr *value)
{
    struct walk_rule rule = {
        .action = WALK_SET, .when = when, .variable = variable, .value = value};
    g_array_append_val(walk->rules, rule);
}

void walk_set(struct walk *walk, enum walk_variable variable, const struct expr *value)
{
    walk_set_if(walk, NULL, variable, value);
}

void walk_do_if(struct walk *walk, const struct expr *when, enum walk_action action)
{
    struct walk_rule rule = {.action = action, .when = when};
    g_array_append_val(walk->rules, rule);
}

void walk_begin_steps(struct walk *walk, const struct expr *length)
{
    if (length)
        walk_set(walk, WALK_LENGTH, length);
    walk->has_length = length;
    walk->first_step = walk->rules->len;
}

void walk_follow_links(struct walk *walk, struct node_layout layout)
{
    struct arena *trees = walk->trees;
    const struct expr *node = walk_get(walk, WALK_NODE);

    walk_do_if(walk, expr_not(trees, node), WALK_END);
    walk_do_if(walk, expr_binary(trees, EXPR_EQUAL, node, walk_get(walk, WALK_OTHER)), WALK_END);
    walk_set(walk, WALK_ITEM, expr_offset(trees, node, layout.item_offset));
    walk_set(walk, WALK_NODE,
             expr_load(trees, expr_offset(trees, node, layout.link_offset), sizeof(uint64_t)));
}

const struct expr *walk_listing(const struct walk *walk, const struct expr *root,
                                unsigned most_items)
{
    struct walk *own = arena_copy(walk->trees, walk, sizeof(*walk));

    own->most_items = most_items;
    return expr_of(walk->trees,
                   (struct expr){.op = EXPR_LISTED, .width = LISTED_COUNT, .walk = own, .a = root});
}

const struct expr *listing_word(const struct expr *listing, unsigned word)
{
    struct expr node = *listing;

    node.width = word;
    return expr_of(listing->walk->trees, node);
}

const struct expr *walk_search(const struct walk *walk, const struct expr *root,
                               const struct expr *wanted, const struct expr *key)
{
    struct walk *own = arena_copy(walk->trees, walk, sizeof(*walk));

    own->wanted = wanted;
    return expr_of(walk->trees, (struct expr){.op = EXPR_FOUND, .walk = own, .a = root, .b = key});
}
