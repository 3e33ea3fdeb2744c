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

/* Hashes a word at a time, because most keys are lists of pointers. */
static inline unsigned bytes_hash(struct bytes bytes)
{
    const uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    uint64_t hash = bytes.size;

    for (size_t at = 0; at < bytes.size; at += sizeof(uint64_t)) {
        uint64_t word = bytes_number(bytes, at, MIN(bytes.size - at, sizeof(uint64_t)));
        hash = (hash ^ hash >> 32 ^ word) * golden_ratio;
    }
    return hash >> 32;
}

/* Orders bytes as strcmp() orders strings. */
static inline int bytes_compare(struct bytes a, struct bytes b)
{
    size_t shared = MIN(a.size, b.size);
    int order = shared ? memcmp(a.data, b.data, shared) : 0;
    return order ?: COMPARE(a.size, b.size);
}
