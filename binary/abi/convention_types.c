/* What every calling convention makes of a type. */
#include "conventions.h"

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

bool convention_result_is_word(const struct type *type)
{
    return (type_is_integer(type) || type_is_address(type)) && type_size(type) <= sizeof(uint64_t);
}
