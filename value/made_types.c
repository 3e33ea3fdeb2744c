/* Synthetic types, such as the results of C's operators. They need no debug information. */
#include "value/type_reader.h"

#define INTEGER(sign, bytes, spelling)                                                             \
    {                                                                                              \
        .kind = (sign), .size = (bytes), .name = (spelling), .is_character = (bytes) == 1,         \
        .has_target = true                                                                         \
    }

const struct type *type_of_integer(enum type_kind kind, uint64_t size)
{
    static const struct type signed_type[] = {
        INTEGER(TYPE_SIGNED, 1, "signed char"), INTEGER(TYPE_SIGNED, 2, "short"),
        INTEGER(TYPE_SIGNED, 4, "int"), INTEGER(TYPE_SIGNED, 8, "long")};
    static const struct type unsigned_type[] = {
        INTEGER(TYPE_UNSIGNED, 1, "unsigned char"), INTEGER(TYPE_UNSIGNED, 2, "unsigned short"),
        INTEGER(TYPE_UNSIGNED, 4, "unsigned int"), INTEGER(TYPE_UNSIGNED, 8, "unsigned long")};
    unsigned index = g_bit_storage(CLAMP(size, 1, sizeof(uint64_t))) - 1;
    return kind == TYPE_SIGNED ? &signed_type[index] : &unsigned_type[index];
}

const struct type *type_of_boolean(void)
{
    static const struct type boolean = {
        .kind = TYPE_UNSIGNED, .size = 1, .name = "bool", .is_boolean = true, .has_target = true};
    return &boolean;
}

const struct type *type_of_errno(void)
{
    static const struct type number = INTEGER(TYPE_SIGNED, sizeof(int), "error_t");
    return &number;
}

const struct type *type_of_character(enum type_kind kind)
{
    static const struct type signed_type = INTEGER(TYPE_SIGNED, 1, "char"),
                             unsigned_type = INTEGER(TYPE_UNSIGNED, 1, "char");
    return kind == TYPE_SIGNED ? &signed_type : &unsigned_type;
}

const struct type *type_pointer_to(struct arena *arena, const struct type *target)
{
    struct type pointer = {.kind = TYPE_POINTER,
                           .suffix = "*",
                           .size = sizeof(uint64_t),
                           .has_target = true,
                           .target = target};
    return arena_copy(arena, &pointer, sizeof(pointer));
}

const struct type *type_reference_to(struct arena *arena, const struct type *target)
{
    struct type reference = {.kind = TYPE_REFERENCE,
                             .suffix = "&",
                             .size = sizeof(uint64_t),
                             .has_target = true,
                             .target = target};
    return arena_copy(arena, &reference, sizeof(reference));
}

const struct type *type_array_of(struct arena *arena, const struct type *element, uint64_t count)
{
    struct type array = {.kind = TYPE_ARRAY,
                         .suffix = "[]",
                         .array = {.count = count, .is_fixed = true, .step = 1},
                         .has_target = true,
                         .target = element};
    return arena_copy(arena, &array, sizeof(array));
}

struct result {
    const struct type *type;
    uint64_t offset;
};

static void enter_result(const struct type *definition, const struct member *member,
                         struct value *object)
{
    const struct result *result = member->entry.id;
    object->type = result->type;
    object->bit += (int64_t)result->offset * 8;
}

static const char *no_qualified_name(const struct type *definition)
{
    return NULL;
}

static const struct type_reader results_reader = {.enter_member = enter_result,
                                                  .qualified_name = no_qualified_name};

const struct type *type_of_results(struct arena *arena, const GPtrArray *types)
{
    struct member_list list = {
        .members = arena_adopt(arena, ARRAY_OF(struct member), (GDestroyNotify)g_array_unref)};
    struct type results = {
        .reader = &results_reader, .kind = TYPE_STRUCT, .name = "(results)", .has_target = true};

    for (unsigned i = 0; i < types->len; i++) {
        g_autofree char *name = g_strdup_printf("__%u", i);
        struct result result = {.type = types->pdata[i], .offset = results.size};
        struct member member = {.name = arena_keep_string(arena, name),
                                .entry = {.id = arena_copy(arena, &result, sizeof(result))}};
        g_array_append_val(list.members, member);
        results.size +=
            (type_size(result.type) + sizeof(uint64_t) - 1) / sizeof(uint64_t) * sizeof(uint64_t);
    }
    results.members = arena_copy(arena, &list, sizeof(list));
    return arena_copy(arena, &results, sizeof(results));
}

bool type_is_results(const struct type *type)
{
    return type && type->reader == &results_reader;
}

const struct type *type_of_enumeration(struct arena *arena, const char *name,
                                       const struct type *integer, const GArray *enumerators)
{
    struct type enumeration = {.kind = integer->kind,
                               .size = integer->size,
                               .name = name,
                               .is_enumeration = true,
                               .has_target = true,
                               .enumerators = enumerators};
    return arena_copy(arena, &enumeration, sizeof(enumeration));
}
