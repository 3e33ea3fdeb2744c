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
    struct value inner = paths ? part_at(origin, pointer, paths) : pointer;
    return (struct container){.kind = inner.type ? CONTAINER_WRAPPER : CONTAINER_NONE,
                              .inner = inner};
}

struct container choice_of(const struct type_origin *origin, const GArray *alternatives)
{
    return (struct container){.kind = CONTAINER_CHOICE,
                              .alternatives =
                                  arena_copy(origin->trees, alternatives->data,
                                             alternatives->len * sizeof(struct alternative)),
                              .alternative_count = alternatives->len};
}
