/* A location says where an object's bits are at one address in the code. */
#pragma once

#include "value/expr.h"

#define OPTIMIZED_OUT "is optimized out"

enum piece_kind {
    PIECE_MISSING,
    PIECE_MEMORY,  /* at the address `expr` */
    PIECE_VALUE,   /* its value is `expr` */
    PIECE_BYTES,   /* the constant `bytes` */
    PIECE_POINTER, /* a pointer that was optimized away, though what it points to was not */
};

struct piece {
    enum piece_kind kind;
    uint64_t bits; /* UINT64_MAX if the piece is the whole object */
    const struct expr *expr;
    const uint8_t *bytes;
    const char *why_missing; /* the rest of a sentence that begins "it " */
    bool awaits_prologue;    /* it is missing only because the function has not yet stored it */
    const struct pointee *pointee;
};

struct location {
    const struct piece *pieces;
    unsigned count;
};

/* What a PIECE_POINTER points to. It is located only if the pointer is followed. */
struct pointee {
    struct location (*locate)(const struct pointee *pointee);
    int64_t offset; /* in bytes */
};

struct location location_of_piece(struct arena *trees, struct piece piece);
struct location location_missing(struct arena *trees, const char *why);
/* Whether the pieces are of the same kinds, with equal expressions. */
bool location_equal(struct location a, struct location b);
/* Returns the piece that holds a bit, and makes `bit` relative to it. It is NULL past the end. */
const struct piece *location_piece_at(struct location location, int64_t *bit);
/* Returns how many of an object's first `bits` bits are missing. */
uint64_t location_missing_bits(struct location location, uint64_t bits);
/* Reads up to 64 bits, zero-extended. Returns NULL and sets `why` if some are missing. */
const struct expr *location_read(struct arena *trees, struct location location, int64_t bit,
                                 unsigned width, const char **why);
