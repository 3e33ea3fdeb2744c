/* Where an object's bits are at one address in the code. */
#pragma once

#include "dwarf/expr.h"

enum piece_kind {
    PIECE_MISSING,
    PIECE_MEMORY,  /* at the address `expr` */
    PIECE_VALUE,   /* is `expr` */
    PIECE_BYTES,   /* constant */
    PIECE_POINTER, /* a pointer that was optimized away, though what it points to was not */
};

struct piece {
    enum piece_kind kind;
    uint64_t bits; /* UINT64_MAX if the piece is the whole object */
    const struct expr *expr;
    const uint8_t *bytes;
    const char *why_missing; /* completes "it ..." */
    Dwarf_Die pointee;
    int64_t pointee_offset;
};

struct location {
    const struct piece *pieces;
    unsigned count;
};

struct location location_of_piece(struct image *image, struct piece piece);
struct location location_missing(struct image *image, const char *why);
/* The piece that holds a bit, and the bit's offset in it; NULL past the end. */
const struct piece *location_piece_at(struct location location, int64_t *bit);
/* Up to 64 bits, zero-extended. NULL, with `why` set, if some are missing. */
const struct expr *location_read(struct image *image, struct location location, int64_t bit,
                                 unsigned width, const char **why);
