/* Address ranges, and binary search over data that is sorted by address. */
#pragma once

#include "base/base.h"

struct range {
    uint64_t start, end; /* `end` is exclusive */
};

/* Compares two structs that each begin with a struct range. */
static inline int compare_starts(const void *a, const void *b)
{
    return COMPARE(((const struct range *)a)->start, ((const struct range *)b)->start);
}

/* Returns how many of the `count` sorted keys are at most `limit`: the upper bound. */
static inline size_t count_keys_up_to(size_t count, uint64_t limit,
                                      uint64_t (*key_at)(const void *keys, size_t index),
                                      const void *keys)
{
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (key_at(keys, middle) <= limit)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct strided_keys {
    const char *first;
    size_t stride;
};

static inline uint64_t strided_key_at(const void *data, size_t index)
{
    const struct strided_keys *keys = data;
    return *(const uint64_t *)(const void *)(keys->first + index * keys->stride);
}

/* Does the same for an array whose elements each begin with a uint64_t key. */
static inline size_t count_elements_up_to(const GArray *sorted, uint64_t limit)
{
    struct strided_keys keys = {.first = sorted->data,
                                .stride = g_array_get_element_size((GArray *)sorted)};
    return count_keys_up_to(sorted->len, limit, strided_key_at, &keys);
}

/* The size of the longest piece of 1, 2, 4 or 8 bytes that begins the range at a multiple of its
 * size. */
static inline unsigned first_aligned_piece(struct range range)
{
    unsigned size = sizeof(uint64_t);

    while (size > 1 && (range.start % size || range.start + size > range.end))
        size /= 2;
    return size;
}
