/* Reads arm64 instructions as words, and their fields. */
#pragma once

#include "binary/binary.h"

enum { INSTRUCTION_SIZE = 4 };

static inline bool matches(uint32_t word, uint32_t mask, uint32_t bits)
{
    return (word & mask) == bits;
}

static inline int64_t signed_field(uint32_t word, unsigned shift, unsigned width)
{
    return (int64_t)((uint64_t)word << (64 - shift - width)) >> (64 - width);
}

/* It is 0, which is udf, outside the file. */
static inline uint32_t word_at(struct binary *binary, uint64_t address)
{
    size_t size;
    const uint8_t *bytes = binary_bytes(binary, address, &size);
    uint32_t word = 0;
    if (size >= sizeof(word))
        memcpy(&word, bytes, sizeof(word));
    return word;
}
