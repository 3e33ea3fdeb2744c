/* Builds the location of a value from the registers and memory that hold its pieces. */
#include "conventions.h"

void assemble_piece(struct assembled_location *whole, uint64_t first_bit, struct piece piece)
{
    struct piece padding = {.bits = first_bit - whole->bits, .why_missing = "is padding"};

    whole->pieces = whole->pieces ?: ARRAY_OF(struct piece);
    if (first_bit > whole->bits)
        g_array_append_val(whole->pieces, padding);
    g_array_append_val(whole->pieces, piece);
    whole->bits = first_bit + piece.bits;
}

void assemble_scalar(struct assembled_location *whole, struct arena *trees, struct value scalar,
                     int number)
{
    struct piece piece = {.bits = type_size(scalar.type) * 8,
                          .why_missing = RETURNED_IN_FLOAT_REGISTER};
    if (number >= 0) {
        piece.kind = PIECE_VALUE;
        piece.expr = expr_register(trees, number);
    }
    /* LLVM leaves the other bits of such a register undefined. */
    if (number >= 0 && type_is_boolean(scalar.type))
        piece.expr = expr_bits(trees, piece.expr, 0, 1);
    assemble_piece(whole, scalar.bit, piece);
}

struct location assembled_finish(struct assembled_location *whole, struct arena *trees)
{
    g_autoptr(GArray) pieces = g_steal_pointer(&whole->pieces);
    if (!pieces)
        return location_missing(trees, "is empty");
    return (struct location){
        .pieces = arena_copy(trees, pieces->data, pieces->len * sizeof(struct piece)),
        .count = pieces->len};
}

struct location result_in_words(const struct result_query *query, uint64_t size)
{
    const struct arch *arch = binary_arch(query->binary);
    unsigned registers[] = {arch->return_value, arch->second_return_value};
    struct value word = {.type = type_of_integer(TYPE_UNSIGNED, sizeof(uint64_t))};
    struct assembled_location whole = {0};

    for (unsigned i = 0; i < (size > sizeof(uint64_t) ? 2 : 1); i++, word.bit += 64)
        assemble_scalar(&whole, query->trees, word, (int)registers[i]);
    return assembled_finish(&whole, query->trees);
}
