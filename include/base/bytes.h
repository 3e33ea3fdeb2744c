/* A borrowed span of bytes. */
#pragma once

#include "base/base.h"

struct bytes {
    const uint8_t *data;
    size_t size;
};

static inline struct bytes bytes_at(const void *data, size_t size)
{
    return (struct bytes){.data = data, .size = size};
}

static inline struct bytes bytes_of(GBytes *owner)
{
    return bytes_at(g_bytes_get_data(owner, NULL), g_bytes_get_size(owner));
}

/* Reads a little-endian number, and zero-extends it. Returns 0 if it is out of bounds. */
static inline uint64_t bytes_number(struct bytes bytes, size_t offset, size_t size)
{
    uint64_t value = 0;
    if (!bytes.data)
        return 0;
    if (size == sizeof(value) && offset + size <= bytes.size)
        memcpy(&value, bytes.data + offset, sizeof(value));
    else if (size == sizeof(uint32_t) && offset + size <= bytes.size)
        memcpy(&value, bytes.data + offset, sizeof(uint32_t));
    else if (size < sizeof(value) && offset + size <= bytes.size)
        memcpy(&value, bytes.data + offset, size);
    return value;
}
