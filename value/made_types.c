/* The types that C's operators give, whatever the debug information has. */
#include "value/type_reader.h"

#define INTEGER(sign, bytes, spelling)                                                             \
    {                                                                                              \
        .kind = (sign), .size = (bytes), .name = (spelling), .is_character = (bytes) == 1,         \
        .has_target = true                                                                         \
    }

const struct type *type_of_integer(enum type_kind kind, uint64_t size)
{
    static const struct type with_sign[] = {
        INTEGER(TYPE_SIGNED, 1, "signed char"), INTEGER(TYPE_SIGNED, 2, "short"),
        INTEGER(TYPE_SIGNED, 4, "int"), INTEGER(TYPE_SIGNED, 8, "long")};
    static const struct type without[] = {
        INTEGER(TYPE_UNSIGNED, 1, "unsigned char"), INTEGER(TYPE_UNSIGNED, 2, "unsigned short"),
        INTEGER(TYPE_UNSIGNED, 4, "unsigned int"), INTEGER(TYPE_UNSIGNED, 8, "unsigned long")};
    unsigned index = g_bit_storage(CLAMP(size, 1, sizeof(uint64_t))) - 1;
    return kind == TYPE_SIGNED ? &with_sign[index] : &without[index];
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
    static const struct type with_sign = INTEGER(TYPE_SIGNED, 1, "char"),
                             without = INTEGER(TYPE_UNSIGNED, 1, "char");
    return kind == TYPE_SIGNED ? &with_sign : &without;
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

const struct type *type_array_of(struct arena *arena, const struct type *element, uint64_t count)
{
    struct type array = {.kind = TYPE_ARRAY,
                         .suffix = "[]",
                         .array = {.count = count, .is_fixed = true, .step = 1},
                         .has_target = true,
                         .target = element};
    return arena_copy(arena, &array, sizeof(array));
}
