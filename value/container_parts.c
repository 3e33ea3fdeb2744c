/* Helpers that find the parts of a container by member name, for all languages. */
#include "containers.h"

struct value part_at(const struct type_origin *origin, struct value object, const char *paths)
{
    g_auto(GStrv) each = g_strsplit(paths, " ", 0);
    for (char **path = each; *path; path++) {
        struct value part = object;
        if (value_at_path(origin->trees, &part, *path))
            return part;
    }
    return (struct value){0};
}

static struct value pointer_within(struct value object, unsigned depth)
{
    const struct type *definition = type_definition(object.type);
    if (type_kind(object.type) == TYPE_POINTER && !type_is_function(type_target(object.type)))
        return object;
    if (type_kind(definition) != TYPE_STRUCT || depth > MOST_TYPE_DEPTH)
        return (struct value){0};
    FOR_EACH (struct member, member, type_members(definition)->members) {
        struct value found = member->kind == MEMBER_STATIC
                                 ? (struct value){0}
                                 : pointer_within(value_of_member(object, member), depth + 1);
        if (found.type)
            return found;
    }
    return (struct value){0};
}

struct value first_pointer_in(struct value object)
{
    return pointer_within(object, 0);
}

const struct expr *number_in(const struct type_origin *origin, struct value scalar)
{
    const char *why;
    const struct expr *number = scalar.type ? value_read(origin->trees, &scalar, &why) : NULL;
    return number ?: expr_unknown(origin->trees);
}

struct container sequence_of_parts(const struct type_origin *origin, struct value start,
                                   struct value length)
{
    if (type_kind(start.type) != TYPE_POINTER || !type_is_integer(length.type))
        return (struct container){0};
    return (struct container){.kind = CONTAINER_SEQUENCE,
                              .start = number_in(origin, start),
                              .length = number_in(origin, length),
                              .element = type_target(start.type)};
}

struct container text_of_parts(const struct type_origin *origin, struct value start,
                               struct value length)
{
    struct container text = sequence_of_parts(origin, start, length);
    if (type_size(text.element) == 1)
        text.kind = CONTAINER_TEXT;
    return text;
}

struct container wrapper_of_target(const struct type_origin *origin, struct value pointer,
                                   const char *paths)
{
    if (type_kind(pointer.type) != TYPE_POINTER ||
        !value_first_element(origin->trees, &pointer, NULL))
        return (struct container){0};
    return wrapper_of(paths ? part_at(origin, pointer, paths) : pointer);
}

struct container choice_of(const struct type_origin *origin, const GArray *alternatives)
{
    return (struct container){.kind = CONTAINER_CHOICE,
                              .alternatives =
                                  arena_copy(origin->trees, alternatives->data,
                                             alternatives->len * sizeof(struct alternative)),
                              .alternative_count = alternatives->len};
}

const struct expr *address_in(const struct type_origin *origin, struct value object)
{
    const char *why;
    const struct expr *address = object.type ? value_address(origin->trees, &object, &why) : NULL;
    return address ?: expr_unknown(origin->trees);
}

struct value element_in(const struct type_origin *origin, struct value elements,
                        const struct expr *index)
{
    struct arena *trees = origin->trees;
    bool is_array = type_kind(elements.type) == TYPE_ARRAY;

    if (!is_array && type_kind(elements.type) != TYPE_POINTER)
        return (struct value){0};
    const struct type *element = type_target(elements.type);
    const struct expr *start =
        is_array ? address_in(origin, elements) : number_in(origin, elements);
    const struct expr *distance =
        expr_binary(trees, EXPR_MULTIPLY, index, expr_constant(trees, type_size(element)));

    return value_in_memory(trees, element, expr_binary(trees, EXPR_ADD, start, distance), NULL);
}

struct value value_at_variable(const struct walk *walk, const struct type *type,
                               enum walk_variable variable)
{
    return value_in_memory(walk->trees, type, walk_get(walk, variable), NULL);
}

struct container walked_container(struct container container, struct walk *walk,
                                  const struct expr *root)
{
    FOR_EACH (struct walk_rule, rule, walk->rules) {
        if (expr_is_never_known(rule->when) || expr_is_never_known(rule->value))
            return (struct container){0};
    }
    walk->has_values = container.key;
    container.kind = container.element ? CONTAINER_COLLECTION : CONTAINER_NONE;
    container.walk = walk;
    container.start = root;
    return container.kind ? container : (struct container){0};
}

struct container indexed_container(const struct type_origin *origin, struct value holder,
                                   struct indexing indexing)
{
    struct walk *walk = walk_new(origin->trees);
    struct value object = value_at_variable(walk, holder.type, WALK_ROOT);
    struct value element = indexing.element_at(origin, object, walk_get(walk, WALK_COUNT));

    walk_begin_steps(walk, indexing.length_of(origin, object));
    walk_set(walk, WALK_ITEM, address_in(origin, element));
    return walked_container((struct container){.element = element.type,
                                               .length = indexing.length_of(origin, holder),
                                               .element_at = indexing.element_at,
                                               .has_positions = true},
                            walk, address_in(origin, holder));
}

struct container wrapper_of(struct value inner)
{
    return (struct container){.kind = inner.type ? CONTAINER_WRAPPER : CONTAINER_NONE,
                              .inner = inner};
}

const struct type *template_type_of(const struct type *type, unsigned index)
{
    const struct type *definition = type_kind(type) == TYPE_STRUCT ? type_definition(type) : NULL;
    const struct member_list *list = definition ? type_members(definition) : NULL;

    return list && index < G_N_ELEMENTS(list->template_types) ? list->template_types[index] : NULL;
}

const struct expr *has_dynamic_type(struct arena *trees, const struct expr *tag,
                                    const struct dynamic_type *type)
{
    return expr_binary(trees, EXPR_LESS_UNSIGNED,
                       expr_binary(trees, EXPR_SUBTRACT, tag, expr_address(trees, type->tag.start)),
                       expr_constant(trees, type->tag.end - type->tag.start));
}
