#include "value/value.h"

static const struct expr *with_bytes_reversed(struct arena *trees, const struct expr *bits,
                                              unsigned width)
{
    const struct expr *result = expr_bits(trees, bits, width - 8, 8);
    for (unsigned to = 8; to < width; to += 8) {
        const struct expr *byte = expr_bits(trees, bits, width - 8 - to, 8);
        result = expr_binary(trees, EXPR_OR, result,
                             expr_binary(trees, EXPR_SHIFT_LEFT, byte, expr_constant(trees, to)));
    }
    return result;
}

const struct expr *value_read(struct arena *trees, const struct value *value, const char **why)
{
    uint64_t size = type_is_scalar(value->type) ? type_size(value->type) : 0;
    uint64_t width = value->bit_size ?: MIN(size, UINT16_MAX) * 8;
    bool is_big_endian = type_is_big_endian(value->type);

    if (width > 64 || (is_big_endian && value->bit_size)) {
        *why = width > 64 ? "is wider than 64 bits" : "is a big-endian bitfield";
        return NULL;
    }
    const struct expr *bits = location_read(trees, value->location, value->bit, width, why);
    if (bits && is_big_endian)
        bits = with_bytes_reversed(trees, bits, width);
    return bits && type_kind(value->type) == TYPE_SIGNED ? expr_signed(trees, bits, width) : bits;
}

const struct expr *value_address(struct arena *trees, const struct value *value, const char **why)
{
    int64_t bit = value->bit;
    const struct piece *piece = location_piece_at(value->location, &bit);
    if (piece && piece->kind == PIECE_MEMORY &&
        (piece->bits == UINT64_MAX || value->location.count == 1))
        return expr_offset(trees, piece->expr, bit >> 3);
    *why = !piece || piece->kind == PIECE_MISSING
               ? (piece ? piece->why_missing : NULL) ?: OPTIMIZED_OUT
               : "is not in memory";
    return NULL;
}

static struct location memory_at(struct arena *trees, const struct expr *address, const char *why)
{
    return address ? location_of_piece(trees, (struct piece){.kind = PIECE_MEMORY, .expr = address})
                   : location_missing(trees, why);
}

struct value value_of_type(struct arena *trees, const struct type *type)
{
    return (struct value){
        .type = type,
        .location = location_missing(trees, "belongs to an object, and there is none here")};
}

struct value value_computed(struct arena *trees, const struct type *type, const struct expr *expr,
                            const char *why)
{
    struct piece piece = {.kind = PIECE_VALUE, .expr = expr};
    return (struct value){.type = type,
                          .location = expr ? location_of_piece(trees, piece)
                                           : location_missing(trees, why)};
}

struct value value_in_memory(struct arena *trees, const struct type *type,
                             const struct expr *address, const char *why)
{
    return (struct value){
        .type = type, .location = memory_at(trees, address, why), .is_behind_pointer = true};
}

static void follow_pointer(struct arena *trees, struct value *value)
{
    struct value target = {.type = type_target(value->type)};
    int64_t bit = value->bit;
    const struct piece *piece = location_piece_at(value->location, &bit);

    if (piece && piece->kind == PIECE_POINTER) {
        target.location = piece->pointee->locate(piece->pointee);
        target.bit = (int64_t)((uint64_t)piece->pointee->offset * 8);
    } else {
        const char *why;
        const struct expr *address = location_read(trees, value->location, value->bit, 64, &why);
        target.location = memory_at(trees, address, why);
        target.is_behind_pointer = true;
    }
    *value = target;
}

void value_see_through_reference(struct arena *trees, struct value *value)
{
    bool is_reference = type_kind(value->type) == TYPE_REFERENCE;
    if (is_reference)
        follow_pointer(trees, value);
    value->is_reference = is_reference;
}

void value_see_through_borrow(struct arena *trees, struct value *value)
{
    for (int depth = 0; depth < MOST_TYPE_DEPTH && type_is_borrow(value->type); depth++)
        follow_pointer(trees, value);
}

/* Constant bytes have no expression to make conditional, so they become one if they fit a word. */
static struct piece bytes_only_if(struct arena *trees, struct piece bytes, const struct expr *test)
{
    struct piece missing = {.bits = bytes.bits, .why_missing = OPTIMIZED_OUT};
    struct location whole = {.pieces = &bytes, .count = 1};
    const char *why;

    if (test->op == EXPR_CONSTANT) {
        missing.why_missing = "is absent, as its container is empty or holds another variant";
        return test->value ? bytes : missing;
    }
    if (bytes.bits > 64)
        return missing;
    const struct expr *number = location_read(trees, whole, 0, bytes.bits, &why);
    return number ? (struct piece){.kind = PIECE_VALUE,
                                   .bits = bytes.bits,
                                   .expr = expr_choose(trees, test, number, expr_unknown(trees))}
                  : missing;
}

struct value value_only_if(struct arena *trees, struct value value, const struct expr *test)
{
    size_t size = value.location.count * sizeof(struct piece);
    struct piece *pieces = size ? arena_copy(trees, value.location.pieces, size) : NULL;

    for (unsigned i = 0; pieces && i < value.location.count; i++) {
        if (pieces[i].kind == PIECE_BYTES)
            pieces[i] = bytes_only_if(trees, pieces[i], test);
        else if (pieces[i].expr)
            pieces[i].expr = expr_choose(trees, test, pieces[i].expr, expr_unknown(trees));
    }
    value.location.pieces = pieces;
    return value;
}

static bool check_index(const struct type *array, int64_t index, GError **error)
{
    struct array_layout layout = type_array_layout(array);
    /* An array of one element is the old C idiom for a flexible array member. */
    bool is_open = !layout.count || (layout.count == 1 && !layout.first_index);
    if (index >= layout.first_index &&
        (is_open || (uint64_t)index - (uint64_t)layout.first_index < layout.count))
        return true;

    g_autofree char *name = type_name(array);
    g_autofree char *origin =
        layout.first_index ? g_strdup_printf(", which begin at index %" PRId64, layout.first_index)
                           : NULL;
    return FAIL(error, ERROR_FAILED, "Index %" PRId64 " is outside %s of %" PRIu64 " elements%s.",
                index, name, layout.count, origin ?: "");
}

static bool fail_without_stride(const struct type *sequence, GError **error)
{
    g_autofree char *name = type_name(sequence);
    return FAIL(error, ERROR_FAILED, "The size of an element of %s is not fixed or not known.",
                name);
}

static bool index_array(struct arena *trees, struct value *array, int64_t index, GError **error)
{
    struct array_layout layout = type_array_layout(array->type);
    uint64_t skipped = (uint64_t)index - (uint64_t)layout.first_index;

    if (!layout.is_fixed) {
        array->location = location_missing(
            trees, "belongs to an array that is packed, or is laid out only at run time");
    } else if (!check_index(array->type, index, error)) {
        return false;
    } else if (skipped) {
        uint64_t stride = type_array_stride(array->type);
        if (!stride)
            return fail_without_stride(array->type, error);
        array->bit = (int64_t)(array->bit + skipped * stride * 8);
    }
    array->type = type_target(array->type);
    return true;
}

static bool fail_to_index(const struct type *type, const char *why, GError **error)
{
    g_autofree char *name = type_name(type);
    return FAIL(error, ERROR_FAILED, "%s %s.", name, why);
}

bool value_index(struct arena *trees, struct value *value, int64_t index, GError **error)
{
    const struct type *sequence = value->type;
    if (type_kind(sequence) == TYPE_ARRAY)
        return index_array(trees, value, index, error);
    if (!type_is_address(sequence))
        return fail_to_index(sequence, "is neither an array nor a pointer", error);

    follow_pointer(trees, value);
    if (type_kind(value->type) == TYPE_VOID)
        return fail_to_index(sequence, "points to void, which has no value", error);
    uint64_t stride = index ? type_size(value->type) : 0;
    if (index && !stride)
        return fail_without_stride(sequence, error);
    value->bit = (int64_t)(value->bit + index * stride * 8);
    return true;
}

bool value_first_element(struct arena *trees, struct value *value, GError **error)
{
    return value_index(trees, value, type_array_layout(value->type).first_index, error);
}
