/*
 * A location may be a formula. Some formulas only pick a member out of the word that it was passed
 * in, and others are an assignment that the compiler has removed, such as `flags &= 0xff`.
 */
#pragma once

#include "value/value.h"

struct byte_source {
    const struct expr *word; /* a register, or a load */
    unsigned index;
    bool is_one_bit; /* the formula keeps only the lowest bit of that byte */
};

/*
 * Finds the source of byte `index` of a formula. Returns false if the byte is computed rather than
 * copied.
 */
bool find_byte_source(const struct expr *formula, unsigned index, struct byte_source *source);
/* Whether this byte of an object is part of an integer or a pointer, and not of a boolean, a tag, a
 * float or padding. */
bool byte_is_in_number(const struct type *type, uint64_t offset);
/* Whether a piece that starts `offset` bytes into an object is its part of a word, unchanged. */
bool piece_is_extraction(const struct piece *piece, const struct type *type, uint64_t offset);
