/* What all calling conventions share: properties of types, and arguments on the stack. */
#include "conventions.h"

#include "base/units.h"

static enum passing passing_within(struct value value, unsigned depth)
{
    const struct type *definition = type_definition(value.type);

    if (depth > MOST_TYPE_DEPTH || (type_kind(value.type) == TYPE_STRUCT && !definition))
        return PASSING_UNKNOWN;
    if (type_kind(definition) == TYPE_ARRAY)
        return passing_within((struct value){.type = type_target(definition)}, depth + 1);
    if (type_kind(definition) != TYPE_STRUCT)
        return PASSING_BY_VALUE;

    enum passing passing = type_members(definition)->passing;
    FOR_EACH (struct member, member, type_members(definition)->members) {
        if (passing == PASSING_BY_ADDRESS || member->kind == MEMBER_STATIC)
            continue;
        enum passing own = passing_within(value_of_member(value, member), depth + 1);
        passing = own == PASSING_BY_VALUE ? passing : own;
    }
    return passing;
}

enum passing passing_of_type(const struct type *type)
{
    return passing_within((struct value){.type = type}, 0);
}

/* C++ gives an empty struct a size of one byte, and it may contain other empty structs. */
static bool is_empty_within(const struct type *type, unsigned depth)
{
    if (type_kind(type) == TYPE_ARRAY)
        return depth < MOST_TYPE_DEPTH && is_empty_within(type_target(type), depth + 1);
    const struct type *definition = type_kind(type) == TYPE_STRUCT ? type_definition(type) : NULL;
    if (!definition || type_size(definition) > 1 || depth >= MOST_TYPE_DEPTH)
        return false;
    FOR_EACH (struct member, member, type_members(definition)->members) {
        if (member->kind != MEMBER_STATIC && type_size(definition) &&
            !is_empty_within(value_of_member((struct value){.type = type}, member).type, depth + 1))
            return false;
    }
    return true;
}

bool is_empty_struct(const struct type *type)
{
    return is_empty_within(type, 0);
}

bool convention_result_is_word(const struct type *type)
{
    return (type_is_integer(type) || type_is_address(type)) && type_size(type) <= sizeof(uint64_t);
}

struct location location_of_slot(const struct arch *arch, struct arena *trees,
                                 const struct placement *placement)
{
    if (placement->slot == STACK_UNKNOWN)
        return (struct location){0};
    const struct expr *slot = expr_offset(trees, expr_register(trees, arch->stack_pointer),
                                          (uint64_t)arch->entry_frame_offset + placement->slot);
    return location_of_piece(
        trees,
        (struct piece){.kind = PIECE_MEMORY,
                       .expr = placement->is_address ? expr_load(trees, slot, WORD_BYTES) : slot});
}
