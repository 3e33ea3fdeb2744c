#include "containers.h"

struct container container_of_value(const struct type_origin *origin, struct value value)
{
    bool is_struct = type_kind(value.type) == TYPE_STRUCT && type_definition(value.type);

    if (is_struct && type_is_results(value.type))
        return (struct container){.kind = CONTAINER_TUPLE};
    if (origin->language == LANGUAGE_RUST && (is_struct || type_kind(value.type) == TYPE_POINTER))
        return rust_container(origin, value);
    if (origin->language == LANGUAGE_GO && is_struct)
        return go_container(origin, value);
    if (origin->language == LANGUAGE_GO && type_kind(value.type) == TYPE_POINTER)
        return go_map(origin, value);
    if (origin->language == LANGUAGE_CPP && is_struct)
        return cpp_container(origin, value);
    return (struct container){0};
}

static bool is_within_value(const struct container *container)
{
    if (container->kind == CONTAINER_WRAPPER)
        return !container->inner.is_behind_pointer;
    return container->kind == CONTAINER_CHOICE
               ? !container->is_dynamic
               : container->kind == CONTAINER_TUPLE || container->kind == CONTAINER_OWNER;
}

struct container container_to_show(const struct type_origin *origin, struct value value)
{
    struct container container = container_of_value(origin, value);

    if (origin->is_snapshot && !is_within_value(&container))
        return (struct container){0};
    return container.kind != CONTAINER_COLLECTION || origin->shows_collections
               ? container
               : (struct container){0};
}

const struct expr *alternative_test(struct arena *trees, const struct container *choice,
                                    unsigned index)
{
    const struct expr *test = choice->alternatives[index].when;
    if (test)
        return test;
    test = expr_constant(trees, 1);
    for (unsigned i = 0; i < index; i++)
        test = expr_binary(trees, EXPR_BOTH, test, expr_not(trees, choice->alternatives[i].when));
    return test;
}
