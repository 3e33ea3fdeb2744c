/* Microsoft's x86-64 convention (ms_abi), which Wine and UEFI code use. A value takes one word. */
#include "conventions.h"

static const uint8_t argument_order[] = {MICROSOFT_FIRST_REGISTER, 1, 8, 9}; /* cx, dx, r8, r9 */

bool microsoft_takes_address(const struct type *type)
{
    uint64_t size = type_size(type);
    return size > sizeof(uint64_t) || (size & (size - 1)) ||
           passing_of_type(type) == PASSING_BY_ADDRESS;
}

/* Compilers disagree on the rest. gcc gives an empty class no slot on the stack. */
static bool has_sure_rule(const struct type *type)
{
    bool is_empty =
        type_kind(type) == TYPE_STRUCT && type_size(type) == 1 && !type_members(type)->members->len;
    return type_size(type) && !is_empty && passing_of_type(type) != PASSING_UNKNOWN;
}

struct location microsoft_result(const struct result_query *query, const struct type *type)
{
    if (type_is_integer(type) || type_is_vector(type))
        return location_missing(query->trees, RETURNED_IN_FLOAT_REGISTER);
    if (!has_sure_rule(type))
        return location_missing(query->trees, RETURNED_UNTOLD);
    if (!microsoft_takes_address(type))
        return result_in_words(query, type_size(type));
    return instance_prototype(query->function)->signature == SIGNATURE_KEPT ||
                   result_address_is_returned(query, MICROSOFT_FIRST_REGISTER)
               ? result_behind_returned_address(query)
               : location_missing(query->trees, RETURNED_UNTOLD);
}

static struct piece piece_in_slot(const struct arch *arch, struct arena *trees,
                                  const struct type *type, unsigned slot)
{
    const struct expr *on_stack = expr_offset(trees, expr_register(trees, arch->stack_pointer),
                                              arch->entry_frame_offset + slot * sizeof(uint64_t));
    const struct expr *in_register =
        slot < sizeof(argument_order) ? expr_register(trees, argument_order[slot]) : NULL;

    if (microsoft_takes_address(type))
        return (struct piece){.kind = PIECE_MEMORY,
                              .expr = in_register ?: expr_load(trees, on_stack, sizeof(uint64_t))};
    if (!in_register)
        return (struct piece){.kind = PIECE_MEMORY, .expr = on_stack};
    return type_kind(type) == TYPE_FLOAT ? (struct piece){.why_missing = IN_FLOAT_REGISTER}
                                         : (struct piece){.kind = PIECE_VALUE, .expr = in_register};
}

bool microsoft_parameter(const struct arch *arch, struct arena *trees,
                         const struct prototype *prototype, unsigned index,
                         struct location *location)
{
    const struct type *result = prototype->result;
    bool has_hidden = type_is_record(result) && microsoft_takes_address(result);

    if ((type_is_record(result) && !has_sure_rule(result)) ||
        (type_kind(result) == TYPE_FLOAT && microsoft_takes_address(result)))
        return false;
    for (unsigned i = 0; i <= index; i++) {
        if (!has_sure_rule(prototype->parameters[i].type))
            return false;
    }
    *location = location_of_piece(
        trees, piece_in_slot(arch, trees, prototype->parameters[index].type, index + has_hidden));
    return true;
}
