/*
 * Recognizes the C++ containers that keep each element in a node. Where several member paths are
 * given, libstdc++'s comes before libc++'s.
 */
#include "containers.h"

enum { MOST_ALLOCATOR_DEPTH = 8 };

static bool has_any_prefix(const char *name, const char *const *prefixes)
{
    while (*prefixes && !g_str_has_prefix(name, *prefixes))
        prefixes++;
    return *prefixes;
}

/* The links have the type of a base class. Only the allocator names the type of a whole node. */
static const struct type *node_type_in(struct value object, unsigned depth)
{
    static const char *const nodes[] = {
        "_List_node<",  "_Rb_tree_node<", "_Hash_node<", "__list_node<",
        "__tree_node<", "__hash_node<",   NULL};
    static const char *const allocators[] = {"allocator<", "__new_allocator<", "new_allocator<",
                                             "polymorphic_allocator<", NULL};
    const struct type *definition = type_definition(object.type);

    if (type_kind(definition) != TYPE_STRUCT || depth > MOST_ALLOCATOR_DEPTH)
        return NULL;
    const struct member_list *list = type_members(definition);
    const struct type *allocated = template_type_of(definition, 0);

    if (allocated && has_any_prefix(type_plain_name(definition), allocators) &&
        has_any_prefix(type_plain_name(allocated), nodes))
        return type_definition(allocated);
    FOR_EACH (struct member, member, list->members) {
        const struct type *found = member->kind == MEMBER_STATIC
                                       ? NULL
                                       : node_type_in(value_of_member(object, member), depth + 1);
        if (found)
            return found;
    }
    return NULL;
}

/* A container while its walk is being written. */
struct draft {
    const struct type_origin *origin;
    struct walk *walk;
    struct value object; /* at WALK_ROOT */
    struct value node;   /* at WALK_NODE */
    struct value element;
};

/* The element's type is void if the nodes are not as expected. */
static struct draft draft_of(const struct type_origin *origin, struct value container)
{
    struct draft draft = {.origin = origin, .walk = walk_new(origin->trees)};
    const struct type *node = node_type_in(container, 0);

    draft.object = value_at_variable(draft.walk, container.type, WALK_ROOT);
    draft.node = value_at_variable(draft.walk, node, WALK_NODE);
    draft.element = part_at(origin, draft.node, "_M_storage __value_.__cc __value_.__cc_ __value_");
    if (part_at(origin, draft.node, "_M_storage").type)
        draft.element.type = template_type_of(node, 0);
    return draft;
}

/* The rules have set WALK_ITEM to the element. */
static struct container finish(struct draft draft, struct value container, const char *length)
{
    const struct type_origin *origin = draft.origin;
    const char *full_name = type_plain_name(type_definition(container.type));
    g_autofree char *name = g_strndup(full_name, strcspn(full_name, "<"));
    struct value pair = value_at_variable(draft.walk, draft.element.type, WALK_ITEM);
    struct container result = {.element = draft.element.type,
                               .length = number_in(origin, part_at(origin, container, length)),
                               .has_positions = strcmp(name, "list") == 0};

    if (g_str_has_suffix(name, "map")) {
        struct value key = part_at(origin, pair, "first"), value = part_at(origin, pair, "second");

        result.key = key.type;
        result.element = key.type ? value.type : NULL;
        result.repeats_keys = g_str_has_suffix(name, "multimap");
        walk_set(draft.walk, WALK_VALUE, address_in(origin, value));
        walk_set(draft.walk, WALK_ITEM, address_in(origin, key));
    }
    return walked_container(result, draft.walk, address_in(origin, container));
}

/* The paths of a linked container's parts. `end` is NULL if the last link is null. */
struct linked_paths {
    const char *first, *end, *length, *link;
};

static struct container linked_container(const struct type_origin *origin, struct value container,
                                         struct linked_paths paths)
{
    struct draft draft = draft_of(origin, container);
    struct value link = part_at(origin, draft.node, paths.link);

    if (!draft.element.type || !link.type)
        return (struct container){0};
    walk_set(draft.walk, WALK_NODE, number_in(origin, part_at(origin, draft.object, paths.first)));
    if (paths.end)
        walk_set(draft.walk, WALK_OTHER,
                 address_in(origin, part_at(origin, draft.object, paths.end)));
    walk_begin_steps(draft.walk, number_in(origin, part_at(origin, draft.object, paths.length)));
    walk_follow_links(draft.walk,
                      (struct node_layout){.link_offset = link.bit / CHAR_BIT,
                                           .item_offset = draft.element.bit / CHAR_BIT});
    return finish(draft, container, paths.length);
}

struct container cpp_list(const struct type_origin *origin, struct value list)
{
    return linked_container(
        origin, list,
        (struct linked_paths){.first = "_M_impl._M_node._M_next __end_.__next_",
                              .end = "_M_impl._M_node __end_",
                              .length = "_M_impl._M_node._M_size __size_alloc_.__value_",
                              .link = "_M_next __next_"});
}

struct container cpp_hash_table(const struct type_origin *origin, struct value table)
{
    return linked_container(
        origin, table,
        (struct linked_paths){.first =
                                  "_M_h._M_before_begin._M_nxt __table_.__p1_.__value_.__next_",
                              .length = "_M_h._M_element_count __table_.__p2_.__value_",
                              .link = "_M_nxt __next_"});
}

/*
 * Each step moves along one edge. WALK_PHASE is set while the walk climbs out of a subtree that it
 * has finished, and WALK_SLOT is the header above the root.
 */
static void add_tree_step(struct draft draft)
{
    const struct type_origin *origin = draft.origin;
    struct arena *trees = origin->trees;
    struct walk *walk = draft.walk;
    const struct expr *climbs = walk_get(walk, WALK_PHASE), *other = walk_get(walk, WALK_OTHER),
                      *flag = walk_get(walk, WALK_FLAG);
    const char *left = "_M_left __left_";
    struct value above = value_at_variable(walk, draft.node.type, WALK_OTHER);
    const struct expr *is_left_child =
        expr_binary(trees, EXPR_EQUAL, number_in(origin, part_at(origin, above, left)),
                    walk_get(walk, WALK_NODE));

    walk_set(walk, WALK_OTHER,
             expr_choose(trees, climbs,
                         number_in(origin, part_at(origin, draft.node, "_M_parent __parent_")),
                         number_in(origin, part_at(origin, draft.node, left))));
    walk_do_if(walk, expr_binary(trees, EXPR_EQUAL, other, walk_get(walk, WALK_SLOT)), WALK_END);
    walk_set(walk, WALK_FLAG, expr_choose(trees, climbs, expr_not(trees, is_left_child), other));
    walk_set_if(walk, other, WALK_NODE, other);
    walk_do_if(walk, flag, WALK_SKIP);
    walk_set(walk, WALK_ITEM, address_in(origin, draft.element));
    walk_set(walk, WALK_OTHER, number_in(origin, part_at(origin, draft.node, "_M_right __right_")));
    walk_set(walk, WALK_PHASE, expr_not(trees, other));
    walk_set_if(walk, other, WALK_NODE, other);
}

struct container cpp_tree(const struct type_origin *origin, struct value tree)
{
    const char *length = "_M_t._M_impl._M_node_count __tree_.__pair3_.__value_";
    struct draft draft = draft_of(origin, tree);
    struct value header =
        part_at(origin, draft.object, "_M_t._M_impl._M_header __tree_.__pair1_.__value_");

    if (!draft.element.type)
        return (struct container){0};
    walk_set(draft.walk, WALK_SLOT, address_in(origin, header));
    walk_set(draft.walk, WALK_NODE,
             number_in(origin, part_at(origin, header, "_M_parent __left_")));
    walk_begin_steps(draft.walk, number_in(origin, part_at(origin, draft.object, length)));
    add_tree_step(draft);
    return finish(draft, tree, length);
}
