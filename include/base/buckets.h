/* Log-linear histogram buckets. A bucket's width is at most a sixteenth of the values in it. */
#pragma once

#include "base/base.h"

enum { BUCKET_BITS = 4, MOST_KEY_TEXT_BYTES = 255 };

/* Returns the bucket of an absolute value. Larger values get larger bucket numbers. */
static inline int bucket_of(uint64_t magnitude)
{
    int shift = MAX((int)g_bit_storage(magnitude) - 1 - BUCKET_BITS, 0);
    return (shift << BUCKET_BITS) + (int)(magnitude >> shift);
}
