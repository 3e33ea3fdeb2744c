/* A vectorized search for a few short words at any alignment. */
#pragma once

#include "base/bytes.h"

enum { MOST_WORDS = 8 };

struct word_set {
    uint32_t words[MOST_WORDS];
    unsigned count;
    unsigned size; /* of each: 2 or 4 bytes */
};

/* False if the set is full. */
static inline bool word_set_add(struct word_set *set, uint32_t word)
{
    if (set->count == MOST_WORDS)
        return false;
    set->words[set->count++] = word;
    return true;
}

bool word_set_occurs_in(const struct word_set *set, struct bytes bytes);
