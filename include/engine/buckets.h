/* Amounts in buckets that are at most a sixteenth as wide as what they hold. */
#pragma once

#include "base/base.h"

enum { BUCKET_BITS = 4, MOST_KEY_TEXT_BYTES = 255 };

/* Of a magnitude. Larger ones get larger numbers. */
static inline int bucket_of(uint64_t magnitude)
{
    int shift = MAX((int)g_bit_storage(magnitude) - 1 - BUCKET_BITS, 0);
    return (shift << BUCKET_BITS) + (int)(magnitude >> shift);
}
