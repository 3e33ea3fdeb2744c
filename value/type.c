#include "value/type_reader.h"

static const struct type *target_of(const struct type *type)
{
    struct type *known = (struct type *)type;
    if (!known->has_target)
        known->target = type->reader->target(type);
    known->has_target = true;
    return known->target;
}

/* Strips typedefs and qualifiers. A damaged file may have a typedef that refers to itself. */
static const struct type *peel(const struct type *type)
{
    for (int depth = 0; type && type->kind == TYPE_ALIAS; depth++)
        type = depth < MOST_TYPE_DEPTH ? target_of(type) : NULL;
    return type;
}

static const struct type *peel_or_void(const struct type *type)
{
    static const struct type void_type = {.kind = TYPE_VOID, .has_target = true};
    return peel(type) ?: &void_type;
}

enum type_kind type_kind(const struct type *type)
{
    return peel_or_void(type)->kind;
}

bool type_is_integer(const struct type *type)
{
    return type_kind(type) == TYPE_SIGNED || type_kind(type) == TYPE_UNSIGNED;
}

bool type_is_address(const struct type *type)
{
    return type_kind(type) == TYPE_POINTER || type_kind(type) == TYPE_REFERENCE;
}

bool type_is_scalar(const struct type *type)
{
    return type_is_integer(type) || type_is_address(type) || type_kind(type) == TYPE_FLOAT;
}

bool type_is_record(const struct type *type)
{
    return type_kind(type) == TYPE_STRUCT || type_kind(type) == TYPE_COMPLEX ||
           type_kind(type) == TYPE_OPAQUE;
}

bool type_is_character(const struct type *type)
{
    return peel_or_void(type)->is_character;
}

bool type_is_enumeration(const struct type *type)
{
    return peel_or_void(type)->is_enumeration;
}

bool type_is_big_endian(const struct type *type)
{
    return peel_or_void(type)->is_big_endian;
}

bool type_is_function(const struct type *type)
{
    return peel_or_void(type)->is_function;
}

bool type_is_boolean(const struct type *type)
{
    return peel_or_void(type)->is_boolean;
}

bool type_is_constant(const struct type *type)
{
    for (int depth = 0; type && type->kind == TYPE_ALIAS && !type->is_constant; depth++)
        type = depth < MOST_TYPE_DEPTH ? target_of(type) : NULL;
    return type && type->is_constant;
}

bool type_goes_by(const struct type *type, const char *name)
{
    for (int depth = 0; type && depth < MOST_TYPE_DEPTH; depth++) {
        if (g_strcmp0(type->name, name) == 0)
            return true;
        type = type->kind == TYPE_ALIAS ? target_of(type) : NULL;
    }
    return false;
}

bool type_is_method_pointer(const struct type *type)
{
    return type_is_integer(type) && type_size(type) > sizeof(uint64_t) &&
           type_is_function(type_target(type));
}

bool type_is_union(const struct type *type)
{
    type = peel(type);
    return type && g_strcmp0(type->keyword, "union") == 0;
}

bool type_is_vector(const struct type *type)
{
    return peel_or_void(type)->is_vector;
}

bool type_is_borrow(const struct type *type)
{
    return peel_or_void(type)->is_borrow;
}

const struct type *type_target(const struct type *type)
{
    return target_of(peel_or_void(type));
}

const struct type *type_definition(const struct type *type)
{
    struct type *known = (struct type *)peel(type);
    if (!known || !known->is_declaration)
        return known;
    if (!known->has_definition)
        known->definition = known->reader->definition(known);
    known->has_definition = true;
    return known->definition;
}

uint64_t type_size(const struct type *type)
{
    uint64_t elements = 1;
    for (int depth = 0; depth < MOST_TYPE_DEPTH; depth++) {
        type = type_definition(type) ?: peel(type);
        if (!type || type->size)
            return type ? elements * type->size : 0;
        if (type->kind == TYPE_ARRAY)
            elements *= type->array.count;
        type = target_of(type);
    }
    return 0;
}

static void append_name(GString *text, const struct type *type, unsigned depth)
{
    if (!type) {
        g_string_append(text, "void");
    } else if (type->keyword) {
        g_string_append_printf(text, "%s %s", type->keyword, type->name ?: "{...}");
    } else if (type->name || depth > MOST_TYPE_DEPTH) {
        g_string_append(text, type->name ?: "{...}");
    } else {
        append_name(text, target_of(type), depth + 1);
        g_string_append(text, type->suffix ?: "");
    }
}

char *type_name(const struct type *type)
{
    GString *text = g_string_new(NULL);
    append_name(text, type, 0);
    return g_string_free(text, false);
}

const char *type_plain_name(const struct type *type)
{
    for (int depth = 0; type && type->kind == TYPE_ALIAS && !type->name; depth++)
        type = depth < MOST_TYPE_DEPTH ? target_of(type) : NULL;
    return type && type->name ? type->name : "";
}

struct array_layout type_array_layout(const struct type *array)
{
    return peel_or_void(array)->array;
}

uint64_t type_array_stride(const struct type *array)
{
    const struct type *element = type_target(array);
    while (element && element->array.is_row)
        element = target_of(element);
    return type_array_layout(array).step * type_size(element);
}

const struct member_list *type_members(const struct type *definition)
{
    struct type *known = (struct type *)definition;
    if (!known->members)
        known->members = known->reader->members(known);
    return known->members;
}

const char *type_qualified_name(const struct type *definition)
{
    return definition->reader->qualified_name(definition);
}

const GArray *type_enumerators(const struct type *enumeration)
{
    struct type *known = (struct type *)peel(enumeration);
    if (!known->enumerators)
        known->enumerators = known->reader->enumerators(known);
    return known->enumerators;
}

const char *enumerator_name(const struct type *enumeration, uint64_t value)
{
    const GArray *enumerators = type_enumerators(enumeration);
    uint64_t size = peel(enumeration)->size;
    uint64_t mask = size && size < sizeof(mask) ? (UINT64_C(1) << size * 8) - 1 : UINT64_MAX;

    FOR_EACH (struct enumerator, enumerator, enumerators) {
        if ((enumerator->value & mask) == (value & mask))
            return enumerator->name;
    }
    return NULL;
}

bool enumerator_value(const struct type *enumeration, const char *name, uint64_t *value)
{
    const GArray *enumerators = type_enumerators(enumeration);
    FOR_EACH (struct enumerator, enumerator, enumerators) {
        if (strcmp(enumerator->name, name) == 0) {
            *value = enumerator->value;
            return true;
        }
    }
    return false;
}
