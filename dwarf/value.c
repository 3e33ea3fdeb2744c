#include "types.h"

static bool is_signed_enumeration(Dwarf_Die *type)
{
    Dwarf_Die underlying = type_peel(type_of(type));
    uint64_t encoding =
        die_number(underlying.addr ? &underlying : type, DW_AT_encoding, DW_ATE_signed);
    return encoding == DW_ATE_signed || encoding == DW_ATE_signed_char;
}

struct shape value_shape(struct image *image, const struct value *value)
{
    Dwarf_Die type = type_peel(value->type);
    int tag = type_tag(type);
    if (is_struct(tag))
        return (struct shape){.kind = SHAPE_STRUCT};
    if (tag == DW_TAG_array_type)
        return (struct shape){.kind = SHAPE_ARRAY,
                              .count = array_count(type, value->dimension, value->language),
                              .is_scattered = value->dimension && array_is_by_columns(value)};

    struct shape shape = {.kind = SHAPE_VOID, .size = type_size(image, type, 0)};
    shape.is_big_endian = shape.size > 1 && die_number(&type, DW_AT_endianity, 0) == DW_END_big;
    if (is_pointer_or_reference(tag) || is_nullptr_type(type)) {
        shape.kind = SHAPE_POINTER;
    } else if (tag == DW_TAG_ptr_to_member_type) {
        /* One to a data member is its offset, and -1 if it is null. */
        shape.kind = is_method_pointer(type) ? SHAPE_UNSIGNED : SHAPE_SIGNED;
    } else if (tag == DW_TAG_enumeration_type) {
        shape.kind = is_signed_enumeration(&type) ? SHAPE_SIGNED : SHAPE_UNSIGNED;
        shape.enumeration = type;
    } else if (tag == DW_TAG_base_type && shape.size) {
        uint64_t encoding = die_number(&type, DW_AT_encoding, 0);
        bool is_real = encoding == DW_ATE_float;
        shape.kind = encoding == DW_ATE_signed || encoding == DW_ATE_signed_char ? SHAPE_SIGNED
                     : is_real                                                   ? SHAPE_FLOAT
                     : encoding == DW_ATE_complex_float                          ? SHAPE_STRUCT
                                                                                 : SHAPE_UNSIGNED;
        shape.is_character = shape.size == 1 && encoding != DW_ATE_boolean;
    }
    return shape;
}

uint64_t value_size(struct image *image, const struct value *value)
{
    return type_size(image, value->type, value->dimension);
}

bool value_is_void(const struct value *value)
{
    return !type_peel(value->type).addr;
}

static const struct expr *with_bytes_reversed(struct image *image, const struct expr *bits,
                                              unsigned width)
{
    const struct expr *result = expr_bits(image, bits, width - 8, 8);
    for (unsigned to = 8; to < width; to += 8) {
        const struct expr *byte = expr_bits(image, bits, width - 8 - to, 8);
        result = expr_binary(image, EXPR_OR, result,
                             expr_binary(image, EXPR_SHIFT_LEFT, byte, expr_constant(image, to)));
    }
    return result;
}

const struct expr *value_read(struct image *image, const struct value *value, const char **why)
{
    struct shape shape = value_shape(image, value);
    uint64_t width = value->bit_size ?: MIN(shape.size, UINT16_MAX) * 8;
    if (width > 64 || (shape.is_big_endian && value->bit_size)) {
        *why = width > 64 ? "is wider than 64 bits" : "is a big-endian bitfield";
        return NULL;
    }
    const struct expr *bits = location_read(image, value->location, value->bit, width, why);
    if (bits && shape.is_big_endian)
        bits = with_bytes_reversed(image, bits, width);
    return bits && shape.kind == SHAPE_SIGNED ? expr_signed(image, bits, width) : bits;
}

const struct expr *value_address(struct image *image, const struct value *value, const char **why)
{
    int64_t bit = value->bit;
    const struct piece *piece = location_piece_at(value->location, &bit);
    if (piece && piece->kind == PIECE_MEMORY &&
        (piece->bits == UINT64_MAX || value->location.count == 1))
        return expr_offset(image, piece->expr, bit >> 3);
    *why = !piece || piece->kind == PIECE_MISSING
               ? (piece ? piece->why_missing : NULL) ?: "is optimized out"
               : "is not in memory";
    return NULL;
}

static struct location memory_at(struct image *image, const struct expr *address, const char *why)
{
    return address ? location_of_piece(image, (struct piece){.kind = PIECE_MEMORY, .expr = address})
                   : location_missing(image, why);
}

static void follow_pointer(struct image *image, const struct place *place, struct value *value)
{
    Dwarf_Die pointer = type_peel(value->type);
    struct value target = {
        .type = type_of(&pointer), .language = value->language, .is_behind_pointer = true};
    int64_t bit = value->bit;
    const struct piece *piece = location_piece_at(value->location, &bit);

    if (piece && piece->kind == PIECE_POINTER) {
        struct variable pointee = {"", piece->pointee, VARIABLE_LOCAL};
        target.location = variable_location(image, place, &pointee);
        target.bit = (int64_t)((uint64_t)piece->pointee_offset * 8);
        target.is_behind_pointer = false;
    } else {
        const char *why;
        const struct expr *address = location_read(image, value->location, value->bit, 64, &why);
        target.location = memory_at(image, address, why);
    }
    *value = target;
}

void value_see_through_reference(struct image *image, const struct place *place,
                                 struct value *value)
{
    int tag = type_tag(type_peel(value->type));
    bool is_reference = tag == DW_TAG_reference_type || tag == DW_TAG_rvalue_reference_type;
    if (is_reference)
        follow_pointer(image, place, value);
    value->is_reference = is_reference;
}

struct value value_of_variable(struct image *image, const struct place *place,
                               const struct variable *variable)
{
    Dwarf_Die die = variable->die;
    struct value value = {.type = type_of(&die),
                          .language = instance_language(&place->instance),
                          .location = variable_location(image, place, variable)};
    value_see_through_reference(image, place, &value);
    return value;
}

bool value_index(struct image *image, const struct place *place, struct value *value, int64_t index,
                 GError **error)
{
    Dwarf_Die type = type_peel(value->type);
    if (type_tag(type) == DW_TAG_array_type)
        return array_index(image, value, index, error);

    g_autofree char *name = type_name(value->type);
    if (!is_pointer_or_reference(type_tag(type)))
        return FAIL(error, ERROR_FAILED, "%s is neither an array nor a pointer.", name);
    follow_pointer(image, place, value);
    if (value_is_void(value))
        return FAIL(error, ERROR_FAILED, "%s points to void, which has no value.", name);
    uint64_t stride = index ? type_size(image, value->type, value->dimension) : 1;
    if (!stride)
        return FAIL(error, ERROR_FAILED, "The size of an element of %s is not fixed or not known.",
                    name);
    value->bit = (int64_t)(value->bit + index * stride * 8);
    return true;
}

bool value_first_element(struct image *image, const struct place *place, struct value *value,
                         GError **error)
{
    bool is_array = type_tag(type_peel(value->type)) == DW_TAG_array_type;
    return value_index(image, place, value, is_array ? array_first_index(value) : 0, error);
}
