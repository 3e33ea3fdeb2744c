#include "value/location.h"

struct location location_of_piece(struct arena *trees, struct piece piece)
{
    piece.bits = piece.bits ?: UINT64_MAX;
    return (struct location){.pieces = arena_share(trees, &piece, sizeof(piece)), .count = 1};
}

struct location location_missing(struct arena *trees, const char *why)
{
    return location_of_piece(trees, (struct piece){.why_missing = why});
}

bool location_equal(struct location a, struct location b)
{
    for (unsigned i = 0; i < a.count && a.count == b.count; i++) {
        if (a.pieces[i].kind != b.pieces[i].kind || !expr_equal(a.pieces[i].expr, b.pieces[i].expr))
            return false;
    }
    return a.count == b.count;
}

const struct piece *location_piece_at(struct location location, int64_t *bit)
{
    for (const struct piece *piece = location.pieces; piece < location.pieces + location.count;
         piece++) {
        if (piece->bits == UINT64_MAX || (uint64_t)*bit < piece->bits)
            return piece;
        *bit -= (int64_t)piece->bits;
    }
    return NULL;
}

uint64_t location_missing_bits(struct location location, uint64_t bits)
{
    uint64_t missing = 0;
    for (unsigned i = 0; i < location.count; i++) {
        uint64_t own = MIN(location.pieces[i].bits, bits);
        missing += location.pieces[i].kind == PIECE_MISSING ? own : 0;
        bits -= own;
    }
    return missing + bits;
}

/* Reads through the smallest word that holds the bits: an aligned one if any does. */
static const struct expr *read_memory(struct arena *trees, const struct expr *address, int64_t bit,
                                      unsigned width)
{
    bool is_whole_word = bit % 8 == 0 && width >= 8 && !(width & (width - 1));
    for (int aligned = !is_whole_word; aligned >= 0; aligned--) {
        for (unsigned size = 1; size <= 8; size *= 2) {
            int64_t byte = (bit >> 3) & ~(int64_t)(aligned ? size - 1 : 0);
            unsigned from = bit - byte * 8;
            if (from + width <= size * 8)
                return expr_bits(trees, expr_load(trees, expr_offset(trees, address, byte), size),
                                 from, width);
        }
    }
    return NULL;
}

static const struct expr *read_piece(struct arena *trees, const struct piece *piece, int64_t bit,
                                     unsigned width, const char **why)
{
    uint64_t constant = 0;
    *why = OPTIMIZED_OUT;
    switch (piece->kind) {
    case PIECE_MEMORY:
        return read_memory(trees, piece->expr, bit, width);
    case PIECE_VALUE:
        *why = "is wider than the debug information describes";
        return bit >= 0 && bit + width <= 64 ? expr_bits(trees, piece->expr, bit, width) : NULL;
    case PIECE_BYTES:
        for (unsigned i = 0; i < width; i++)
            constant |= (uint64_t)(piece->bytes[(bit + i) / 8] >> (bit + i) % 8 & 1) << i;
        return expr_constant(trees, constant);
    case PIECE_POINTER:
        *why = "is optimized out, though what it points to may not be";
        return NULL;
    default:
        *why = piece->why_missing ?: *why;
        return NULL;
    }
}

const struct expr *location_read(struct arena *trees, struct location location, int64_t bit,
                                 unsigned width, const char **why)
{
    int64_t inside = bit;
    const struct piece *piece = location_piece_at(location, &inside);
    if (!piece || !width) {
        *why = OPTIMIZED_OUT;
        return NULL;
    }
    unsigned taken = piece->bits == UINT64_MAX ? width : MIN(width, piece->bits - inside);
    /* A packed bitfield can straddle nine bytes. */
    if (piece->kind == PIECE_MEMORY && (inside & 7) + taken > 64)
        taken = 32;
    const struct expr *low = read_piece(trees, piece, inside, taken, why);
    if (!low || taken == width)
        return low;
    const struct expr *high = location_read(trees, location, bit + taken, width - taken, why);
    if (!high)
        return NULL;
    return expr_binary(trees, EXPR_OR, low,
                       expr_binary(trees, EXPR_SHIFT_LEFT, high, expr_constant(trees, taken)));
}
