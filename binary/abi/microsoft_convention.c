/* Microsoft's x86-64 convention (ms_abi), which Wine and UEFI code use. A value takes one word. */
#include "conventions.h"

static const uint8_t argument_order[] = {MICROSOFT_FIRST_REGISTER, 1, 8, 9}; /* cx, dx, r8, r9 */

bool microsoft_takes_address(const struct type *type)
{
    uint64_t size = type_size(type);
    return size > sizeof(uint64_t) || (size & (size - 1)) ||
           passing_of_type(type) == PASSING_BY_ADDRESS;
}

/* Compilers disagree on the other types. For example, gcc gives an empty class no stack slot. */
static bool has_agreed_rule(const struct type *type)
{
    return type_size(type) && !is_empty_struct(type) && passing_of_type(type) != PASSING_UNKNOWN;
}

struct location microsoft_result(const struct result_query *query, const struct type *type)
{
    if (type_is_integer(type) || type_is_vector(type))
        return location_missing(query->trees, RETURNED_IN_FLOAT_REGISTER);
    if (!has_agreed_rule(type))
        return location_missing(query->trees, RETURNED_IN_UNKNOWN_WAY);
    if (!microsoft_takes_address(type))
        return result_in_words(query, type_size(type));
    return result_in_microsofts_memory(query);
}

enum hidden_address microsoft_hidden_address(const struct type *result)
{
    if ((type_is_record(result) && !has_agreed_rule(result)) ||
        (type_kind(result) == TYPE_FLOAT && microsoft_takes_address(result)))
        return HIDDEN_ADDRESS_UNKNOWN;
    return type_is_record(result) && microsoft_takes_address(result) ? HIDDEN_ADDRESS_PASSED
                                                                     : HIDDEN_ADDRESS_NONE;
}

uint64_t microsoft_registers(unsigned count)
{
    uint64_t registers = 0;
    for (unsigned i = 0; i < MIN(count, sizeof(argument_order)); i++)
        registers |= REGISTER_BIT(argument_order[i]);
    return registers;
}

static struct location location_in_register(struct arena *trees, const struct type *type,
                                            unsigned index)
{
    const struct expr *word = expr_register(trees, argument_order[index]);

    if (microsoft_takes_address(type))
        return location_of_piece(trees, (struct piece){.kind = PIECE_MEMORY, .expr = word});
    return type_kind(type) == TYPE_FLOAT
               ? location_missing(trees, IN_FLOAT_REGISTER)
               : location_of_piece(trees, (struct piece){.kind = PIECE_VALUE, .expr = word});
}

unsigned microsoft_placements(const struct arch *arch, struct arena *trees, const struct type *type,
                              struct argument_cursor cursor,
                              struct placement placements[MOST_PLACEMENTS])
{
    bool has_register = cursor.integers < sizeof(argument_order);

    if (!has_register)
        cursor.stack = MAX(cursor.stack, MICROSOFT_EMPTY_BYTES);
    struct argument_cursor next = {
        .integers = cursor.integers + has_register,
        .stack = cursor.stack == STACK_UNKNOWN ? STACK_UNKNOWN : cursor.stack + sizeof(uint64_t)};

    if (passing_of_type(type) == PASSING_UNKNOWN)
        return 0;
    if (!has_agreed_rule(type)) {
        /* An empty struct may or may not take a register, and likewise a slot. */
        for (unsigned i = 0; i < MOST_PLACEMENTS; i++) {
            placements[i] =
                (struct placement){.next = {.integers = i & 1 ? next.integers : cursor.integers,
                                            .stack = i & 2 ? next.stack : cursor.stack}};
        }
        return MOST_PLACEMENTS;
    }
    *placements = (struct placement){.has_slot = true,
                                     .is_address = microsoft_takes_address(type),
                                     .slot = cursor.stack,
                                     .next = next};
    placements->location = has_register ? location_in_register(trees, type, cursor.integers)
                                        : location_of_slot(arch, trees, placements);
    return 1;
}
