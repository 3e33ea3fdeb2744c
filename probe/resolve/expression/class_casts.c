#include "class_casts.h"

enum { MOST_VISITS = 100000 };

/*
 * One inheritance path to a base class. Two paths reach the same subobject if they have the same
 * last virtual base and the same offset from it.
 */
struct base_path {
    struct value object;
    const struct type *virtual_base; /* the last one on the path; or NULL */
    int64_t bit;                     /* the offset from `virtual_base`, or from the derived class */
};

struct base_search {
    struct arena *trees;
    const struct type *base;
    unsigned visits;
    bool is_found, is_ambiguous;
    struct base_path found;
};

/* Classes are compared by name and size, because each compilation unit has its own definition. */
static bool is_same_class(const struct type *a, const struct type *b)
{
    if (a == b || !a || !b)
        return a == b;
    const char *name = type_qualified_name(a);
    return name && g_strcmp0(name, type_qualified_name(b)) == 0 && type_size(a) == type_size(b);
}

static const struct type *class_of(const struct type *type)
{
    return type_kind(type) == TYPE_STRUCT ? type_definition(type) : NULL;
}

static struct base_path enter_base(struct arena *trees, struct base_path path,
                                   const struct member *base)
{
    const char *why;
    struct value at_zero = value_of_member(
        value_in_memory(trees, path.object.type, expr_constant(trees, 0), NULL), base);
    const struct expr *offset = value_address(trees, &at_zero, &why);

    path.object = value_of_member(path.object, base);
    if (offset && offset->op == EXPR_CONSTANT) {
        path.bit += (int64_t)offset->value * 8;
        return path;
    }
    return (struct base_path){.object = path.object, .virtual_base = class_of(path.object.type)};
}

static void visit(struct base_search *search, struct base_path path, unsigned depth)
{
    const struct type *class = class_of(path.object.type);
    if (!class || depth > MOST_TYPE_DEPTH || ++search->visits > MOST_VISITS)
        return;
    if (is_same_class(class, search->base)) {
        search->is_ambiguous |=
            search->is_found && (path.bit != search->found.bit ||
                                 !is_same_class(path.virtual_base, search->found.virtual_base));
        search->found = search->is_found ? search->found : path;
        search->is_found = true;
        return;
    }
    FOR_EACH (struct member, member, type_members(class)->members) {
        if (member->kind == MEMBER_BASE)
            visit(search, enter_base(search->trees, path, member), depth + 1);
    }
}

static struct base_search find_base(struct arena *trees, struct value derived,
                                    const struct type *base)
{
    struct base_search search = {.trees = trees, .base = base};
    visit(&search, (struct base_path){.object = derived}, 0);
    return search;
}

bool move_within_object(struct arena *trees, struct scalar *pointer, const struct type *type,
                        GError **error)
{
    const struct type *from =
        type_is_address(pointer->type) ? class_of(type_target(pointer->type)) : NULL;
    const struct type *to = type_is_address(type) ? class_of(type_target(type)) : NULL;
    if (!from || !to)
        return true;

    struct base_search up =
        find_base(trees, value_in_memory(trees, from, pointer->expr, pointer->why), to);
    struct base_search down =
        find_base(trees, value_in_memory(trees, to, expr_constant(trees, 0), NULL), from);
    const char *base = type_plain_name(up.is_found ? to : from);
    const char *derived = type_plain_name(up.is_found ? from : to);

    if (up.is_ambiguous || down.is_ambiguous)
        return FAIL_WITH_HINT(error, ERROR_FAILED, "Cast by way of a class between the two.",
                              "%s has several bases of the class %s.", derived, base);
    if (down.found.virtual_base)
        return FAIL(error, ERROR_FAILED,
                    "%s is a virtual base of %s, so it lies at no fixed distance from it, and C++ "
                    "allows no such cast.",
                    base, derived);
    if (up.is_found)
        pointer->expr = value_address(trees, &up.found.object, &pointer->why);
    else if (down.is_found && pointer->expr)
        pointer->expr = expr_offset(trees, pointer->expr, -(down.found.bit / 8));
    return true;
}
