#include "lists.h"

#include "builtins.h"
#include "operators.h"
#include "selectors.h"
#include "type_names.h"
#include "value/value_shapes.h"

struct linked_list {
    struct walk *walk;
    const struct type *node;
};

static const struct syntax *base_of(const struct syntax *syntax)
{
    while (syntax->kind == SYNTAX_MEMBER || syntax->kind == SYNTAX_ARROW)
        syntax = syntax->parts[0];
    return syntax;
}

const struct syntax *start_of_list(const struct syntax *syntax)
{
    return syntax_is(base_of(syntax), SYNTAX_CALL, "list") ? base_of(syntax)->parts[0] : NULL;
}

/* Returns the offset of the pointer that leads on from a list_head, an hlist or an llist; or -1. */
static int64_t offset_of_link(struct arena *trees, const struct type *type)
{
    static const char *const names[] = {"next", "first"};

    for (size_t i = 0; type_kind(type) == TYPE_STRUCT && i < G_N_ELEMENTS(names); i++) {
        struct value link = value_of_type(trees, type);

        if (value_at_path(trees, &link, names[i]) && type_is_address(link.type))
            return link.bit / CHAR_BIT;
    }
    return -1;
}

/* Each node points at the next, and the last one at nothing or back at the first. */
static bool plan_chain(const struct evaluation *evaluation, const struct syntax *call,
                       struct scalar first, struct linked_list *list, GError **error)
{
    struct arena *trees = evaluation->origin.trees;
    struct walk *walk = list->walk;
    const struct type *link;
    int64_t offset;

    list->node = type_target(first.type);
    if (!find_designated_member(trees, list->node, call->parts[1], &link, &offset, error))
        return false;
    if (!type_is_address(link) || type_size(type_target(link)) != type_size(list->node) ||
        g_strcmp0(type_qualified_name(type_definition(type_target(link))),
                  type_qualified_name(type_definition(list->node))) != 0)
        return FAIL_WITH_HINT(
            error, ERROR_FAILED,
            "For links that are embedded, write list(&head, struct item, member).",
            "The second operand of list() must point to the next node.");
    walk_set(walk, WALK_NODE, walk_get(walk, WALK_ROOT));
    walk_begin_steps(walk, NULL);
    walk_follow_links(walk, (struct node_layout){.link_offset = offset});
    walk_set(walk, WALK_OTHER, walk_get(walk, WALK_ROOT));
    return true;
}

/* Each link is a member of its node, and the head is not an element. */
static bool plan_embedded(const struct evaluation *evaluation, const struct syntax *call,
                          struct scalar head, struct linked_list *list, GError **error)
{
    struct arena *trees = evaluation->origin.trees;
    struct walk *walk = list->walk;
    const struct expr *root = walk_get(walk, WALK_ROOT);
    const struct type *link;
    int64_t offset;

    if (!type_of_syntax(evaluation, call->parts[1], &list->node, error) ||
        !find_designated_member(trees, list->node, call->parts[2], &link, &offset, error))
        return false;
    int64_t in_head = offset_of_link(trees, type_target(head.type));
    int64_t in_link = offset_of_link(trees, link);

    if (in_head < 0 || in_link < 0)
        return FAIL(error, ERROR_FAILED,
                    "The %s of list() must be a struct with a pointer named next or first.",
                    in_head < 0 ? "head" : "member");
    walk_set(walk, WALK_OTHER, root);
    walk_set(walk, WALK_NODE,
             expr_load(trees, expr_offset(trees, root, in_head), sizeof(uint64_t)));
    walk_begin_steps(walk, NULL);
    walk_follow_links(walk, (struct node_layout){.link_offset = in_link, .item_offset = -offset});
    return true;
}

/* `node` begins as a pointer, so that both '.' and '->' apply to it. */
static bool select_members(const struct evaluation *evaluation, const struct syntax *syntax,
                           struct operand *node, GError **error)
{
    return syntax->kind == SYNTAX_CALL ||
           (select_members(evaluation, syntax->parts[0], node, error) &&
            select_member(evaluation, syntax, node, error));
}

bool apply_list(const struct evaluation *evaluation, const struct syntax *syntax,
                struct operand *result, GError **error)
{
    struct arena *trees = evaluation->origin.trees;
    const struct syntax *call = base_of(syntax);
    struct linked_list list = {.walk = walk_new(trees)};
    struct value elements[MOST_COUNTED_ELEMENTS];
    struct scalar start;

    if (!scalar_of_operand(evaluation, result, "the start of a list", &start, error))
        return false;
    if (!type_is_address(start.type) || type_kind(type_target(start.type)) != TYPE_STRUCT)
        return FAIL(error, ERROR_FAILED, "The first operand of list() must point to a struct.");
    if (!(call->parts[2] ? plan_embedded : plan_chain)(evaluation, call, start, &list, error))
        return false;
    const struct expr *listing =
        walk_listing(list.walk, start.expr ?: expr_unknown(trees), MOST_COUNTED_ELEMENTS);
    const char *why = start.why;

    for (unsigned i = 0; i < MOST_COUNTED_ELEMENTS; i++) {
        struct operand node = {.value = value_computed(trees, type_pointer_to(trees, list.node),
                                                       listing_word(listing, LISTED_FIRST_ITEM + i),
                                                       NULL)};

        if (!(syntax == call ? select_target(evaluation, &node, error)
                             : select_members(evaluation, syntax, &node, error)))
            return false;
        elements[i] = node.value;
    }
    const struct shape *shape =
        start.expr ? shape_of_listing(&evaluation->origin, listing, elements, &why) : NULL;

    *result = shape ? (struct operand){.shape = shape} : operand_of_truth(trees, NULL, why);
    return true;
}
