/* Recognizes the shifts and masks that only extract bytes from a word. */
#include "extraction.h"

static bool find_masked_source(const struct expr *operand, uint64_t mask, unsigned index,
                               struct byte_source *source)
{
    uint8_t kept = mask >> index * 8;
    if ((kept != UINT8_MAX && kept != 1) || !find_byte_source(operand, index, source))
        return false;
    source->is_one_bit |= kept == 1;
    return true;
}

static bool find_shifted_source(const struct expr *operand, uint64_t shift, unsigned index,
                                struct byte_source *source)
{
    return shift < 64 && shift % 8 == 0 && find_byte_source(operand, index + shift / 8, source);
}

bool find_byte_source(const struct expr *formula, unsigned index, struct byte_source *source)
{
    if (index >= sizeof(uint64_t))
        return false;
    switch (formula->op) {
    case EXPR_REGISTER:
    case EXPR_LOAD:
        *source = (struct byte_source){.word = formula, .index = index};
        return formula->op == EXPR_REGISTER || (index < formula->value && expr_registers(formula));
    case EXPR_BITS:
        if ((formula->width < (index + 1) * 8 && formula->width != index * 8 + 1) ||
            !find_shifted_source(formula->a, formula->value, index, source))
            return false;
        source->is_one_bit |= formula->width == index * 8 + 1;
        return true;
    case EXPR_SIGNED:
        return formula->width >= (index + 1) * 8 && find_byte_source(formula->a, index, source);
    case EXPR_AND:
        return formula->b->op == EXPR_CONSTANT &&
               find_masked_source(formula->a, formula->b->value, index, source);
    case EXPR_SHIFT_RIGHT:
        return formula->b->op == EXPR_CONSTANT &&
               find_shifted_source(formula->a, formula->b->value, index, source);
    default:
        return false;
    }
}

static bool is_in_number(struct value part, int64_t bit, unsigned depth)
{
    const struct type *definition = type_definition(part.type);
    if (!definition || depth > MOST_TYPE_DEPTH)
        return true;
    int64_t bits = part.bit_size ?: (int64_t)type_size(definition) * 8;
    if (bit + 8 <= part.bit || bit >= part.bit + bits)
        return false;

    if (type_kind(definition) == TYPE_ARRAY) {
        struct value element = {.type = type_target(definition)};
        int64_t stride = (int64_t)MAX(type_size(element.type), 1) * 8;
        return is_in_number(element, (bit - part.bit) % stride, depth + 1);
    }
    if (type_kind(definition) != TYPE_STRUCT)
        return !type_is_boolean(definition) && type_kind(definition) != TYPE_FLOAT &&
               !(type_is_enumeration(definition) && type_enumerators(definition)->len == 2);
    FOR_EACH (struct member, member, type_members(definition)->members) {
        if (member->kind != MEMBER_STATIC &&
            is_in_number(value_of_member(part, member), bit, depth + 1))
            return true;
    }
    return false;
}

bool byte_is_in_number(const struct type *type, uint64_t offset)
{
    return is_in_number((struct value){.type = type}, (int64_t)offset * 8, 0);
}

bool piece_is_extraction(const struct piece *piece, const struct type *type, uint64_t offset)
{
    for (unsigned i = 0; i < sizeof(uint64_t) && i * UINT64_C(8) < piece->bits; i++) {
        struct byte_source source;
        bool is_in_place = find_byte_source(piece->expr, i, &source) &&
                           (source.index == i || source.index == (offset + i) % sizeof(uint64_t));
        if ((!is_in_place && !i) ||
            ((!is_in_place || source.is_one_bit) && byte_is_in_number(type, offset + i)))
            return false;
    }
    return true;
}
