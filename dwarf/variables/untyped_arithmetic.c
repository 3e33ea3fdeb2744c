#include "untyped_arithmetic.h"

#include <dwarf.h>

bool depends_on_width(uint8_t atom)
{
    return atom == DW_OP_div || atom == DW_OP_mod || atom == DW_OP_shr || atom == DW_OP_shra;
}

static bool is_shift(const struct untyped_operation *operation)
{
    return operation->op->atom == DW_OP_shr || operation->op->atom == DW_OP_shra;
}

/* Returns the constant that an operation pushes, or `otherwise` if it is not a constant. */
static uint64_t constant_of(const Dwarf_Op *op, uint64_t otherwise)
{
    if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31)
        return op->atom - DW_OP_lit0;
    return op->atom >= DW_OP_const1u && op->atom <= DW_OP_consts ? op->number : otherwise;
}

/* Returns how many low bits of its operand an operation may be limited to. */
static unsigned width_used_by(const Dwarf_Op *op)
{
    switch (op->atom) {
    case DW_OP_and:
        return g_bit_storage(constant_of(op - 1, UINT32_MAX));
    case DW_OP_shl:
        return 64 - MIN(constant_of(op - 1, 0), 63);
    case DW_OP_convert:
    case DW_OP_GNU_convert:
        return 8;
    case DW_OP_eq ... DW_OP_ne:
    case DW_OP_bra:
        return 32;
    default:
        return 64;
    }
}

/* Compilers omit truncations but not extensions, so a result is as wide as its narrowest use. */
static unsigned least_width(const struct untyped_operation *operation)
{
    unsigned used = operation->result_width, width = 8;
    for (const Dwarf_Op *op = operation->op + 1; op < operation->end; op++)
        used = MIN(used, width_used_by(op));
    while (width < used)
        width *= 2;
    return width;
}

/* Returns how many low bits of the result are kept by the mask or the end that directly follows. */
static unsigned kept_width(const struct untyped_operation *operation)
{
    const Dwarf_Op *next = operation->op + 1;
    if (next < operation->end && next->atom == DW_OP_stack_value)
        return operation->result_width;
    if (next + 1 < operation->end && next[1].atom == DW_OP_and)
        return g_bit_storage(constant_of(next, UINT64_MAX));
    return 64;
}

/* A constant operand can rule out a narrow width, or show that it makes no difference. */
static bool width_matters(const struct untyped_operation *operation, unsigned width)
{
    uint64_t b = operation->b->value;
    if (width == 64 || operation->b->op != EXPR_CONSTANT)
        return true;
    if (is_shift(operation))
        return b < width && b + kept_width(operation) > width;
    return !(b >> width) || !(-b >> width);
}

static const struct expr *signed_result(struct arena *trees,
                                        const struct untyped_operation *operation, unsigned width)
{
    uint8_t atom = operation->op->atom;
    /* gcc uses DW_OP_mod only for an unsigned remainder, but clang uses it for a signed one. */
    if (atom == DW_OP_shr || (atom == DW_OP_mod && operation->is_from_gcc))
        return NULL;
    enum expr_op op = atom == DW_OP_shra  ? EXPR_SHIFT_RIGHT_SIGNED
                      : atom == DW_OP_div ? EXPR_DIVIDE
                                          : EXPR_MODULO;
    return expr_binary(trees, op, expr_signed(trees, operation->a, width),
                       expr_signed(trees, operation->b, width));
}

static const struct expr *unsigned_result(struct arena *trees,
                                          const struct untyped_operation *operation, unsigned width)
{
    uint8_t atom = operation->op->atom;
    /* gcc uses DW_OP_div for an unsigned division too, unless it has 64 bits. */
    if (atom == DW_OP_shra || (atom == DW_OP_div && (width == 64 || !operation->is_from_gcc)))
        return NULL;
    enum expr_op op = atom == DW_OP_shr   ? EXPR_SHIFT_RIGHT
                      : atom == DW_OP_div ? EXPR_DIVIDE_UNSIGNED
                                          : EXPR_MODULO_UNSIGNED;
    return expr_binary(trees, op, expr_bits(trees, operation->a, 0, width),
                       expr_bits(trees, operation->b, 0, width));
}

const struct expr *untyped_result(struct arena *trees, const struct untyped_operation *operation)
{
    unsigned least = least_width(operation);
    unsigned most = operation->has_32_bit_operand && least <= 32 ? 32 : 64;
    const struct expr *result = NULL, *agree = NULL;

    for (unsigned width = most; width >= least; width /= 2) {
        if (result && !width_matters(operation, width))
            continue;
        const struct expr *candidates[] = {signed_result(trees, operation, width),
                                           unsigned_result(trees, operation, width)};
        unsigned compared = MIN(width, kept_width(operation));
        for (unsigned i = 0; i < G_N_ELEMENTS(candidates); i++) {
            result = result ?: candidates[i];
            if (!candidates[i] || expr_equal(candidates[i], result))
                continue;
            const struct expr *same =
                expr_binary(trees, EXPR_EQUAL, expr_bits(trees, result, 0, compared),
                            expr_bits(trees, candidates[i], 0, compared));
            agree = agree ? expr_binary(trees, EXPR_AND, agree, same) : same;
        }
    }
    if (!agree || agree->op == EXPR_CONSTANT)
        return !agree || agree->value ? result : NULL;
    /* A division by zero has no value. Unlike EXPR_UNKNOWN, it also works in the tracefs engine. */
    return expr_binary(trees, EXPR_DIVIDE_UNSIGNED, result, agree);
}
