#include "dwarf/location.h"

struct location location_of_piece(struct image *image, struct piece piece)
{
    struct piece *copy = image_allocate(image, sizeof(*copy));
    *copy = piece;
    copy->bits = piece.bits ?: UINT64_MAX;
    return (struct location){copy, 1};
}

struct location location_missing(struct image *image, const char *why)
{
    return location_of_piece(image, (struct piece){.why_missing = why});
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

/* Reads through the smallest word that holds the bits: an aligned one if any does. */
static const struct expr *read_memory(struct image *image, const struct expr *address, int64_t bit,
                                      unsigned width)
{
    bool is_whole_word = bit % 8 == 0 && width >= 8 && !(width & (width - 1));
    for (int aligned = !is_whole_word; aligned >= 0; aligned--) {
        for (unsigned size = 1; size <= 8; size *= 2) {
            int64_t byte = (bit >> 3) & ~(int64_t)(aligned ? size - 1 : 0);
            unsigned from = bit - byte * 8;
            if (from + width <= size * 8)
                return expr_bits(image, expr_load(image, expr_offset(image, address, byte), size),
                                 from, width);
        }
    }
    return NULL;
}

static const struct expr *read_piece(struct image *image, const struct piece *piece, int64_t bit,
                                     unsigned width, const char **why)
{
    uint64_t constant = 0;
    *why = "is optimized out";
    switch (piece->kind) {
    case PIECE_MEMORY:
        return read_memory(image, piece->expr, bit, width);
    case PIECE_VALUE:
        *why = "is wider than the debug information describes";
        return bit >= 0 && bit + width <= 64 ? expr_bits(image, piece->expr, bit, width) : NULL;
    case PIECE_BYTES:
        for (unsigned i = 0; i < width; i++)
            constant |= (uint64_t)(piece->bytes[(bit + i) / 8] >> (bit + i) % 8 & 1) << i;
        return expr_constant(image, constant);
    case PIECE_POINTER:
        *why = "is optimized out, though what it points to may not be";
        return NULL;
    default:
        *why = piece->why_missing ?: *why;
        return NULL;
    }
}

const struct expr *location_read(struct image *image, struct location location, int64_t bit,
                                 unsigned width, const char **why)
{
    int64_t inside = bit;
    const struct piece *piece = location_piece_at(location, &inside);
    if (!piece || !width) {
        *why = "is optimized out";
        return NULL;
    }
    unsigned taken = piece->bits == UINT64_MAX ? width : MIN(width, piece->bits - inside);
    /* A packed bitfield can straddle nine bytes. */
    if (piece->kind == PIECE_MEMORY && (inside & 7) + taken > 64)
        taken = 32;
    const struct expr *low = read_piece(image, piece, inside, taken, why);
    if (!low || taken == width)
        return low;
    const struct expr *high = location_read(image, location, bit + taken, width - taken, why);
    if (!high)
        return NULL;
    return expr_binary(image, EXPR_OR, low,
                       expr_binary(image, EXPR_SHIFT_LEFT, high, expr_constant(image, taken)));
}
