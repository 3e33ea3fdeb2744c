#include "word_search.h"

/* The compiler turns these into AVX2, SSE2, NEON or plain code, whichever there is. */
typedef uint16_t halves __attribute__((vector_size(32), aligned(1), may_alias));
typedef uint64_t quads __attribute__((vector_size(32)));

#ifdef __x86_64__
#define FOR_THE_BEST_VECTORS __attribute__((target_clones("avx2", "default")))
#else
#define FOR_THE_BEST_VECTORS
#endif

enum { BLOCK_BYTES = 256, WORD_BYTES = sizeof(uint32_t), PREFETCH_BYTES = 2048 };

/* The start of the first block that holds the low half of a word, or of the tail after the blocks.
 */
FOR_THE_BEST_VECTORS static size_t next_suspect(const struct word_set *set, struct bytes bytes,
                                                size_t at)
{
    for (; at + BLOCK_BYTES + WORD_BYTES <= bytes.size; at += BLOCK_BYTES) {
        const uint8_t *block = bytes.data + at;
        halves found = {0};
        for (size_t line = 0; line < BLOCK_BYTES; line += 64)
            __builtin_prefetch(block + PREFETCH_BYTES + line);
        for (unsigned i = 0; i < set->count; i++) {
            uint16_t half = set->words[i];
#pragma GCC unroll 8
            for (size_t step = 0; step < BLOCK_BYTES; step += sizeof(halves))
                found |= (halves)((*(const halves *)(block + step) == half) |
                                  (*(const halves *)(block + step + 1) == half));
        }
        quads any = (quads)found;
        if (any[0] | any[1] | any[2] | any[3])
            break;
    }
    return at;
}

bool word_set_occurs_in(const struct word_set *set, struct bytes bytes)
{
    for (size_t at = 0; (at = next_suspect(set, bytes, at)) < bytes.size; at += BLOCK_BYTES) {
        size_t length = MIN(bytes.size - at, BLOCK_BYTES + WORD_BYTES - 1);
        for (unsigned i = 0; i < set->count; i++) {
            if (memmem(bytes.data + at, length, &set->words[i], set->size))
                return true;
        }
    }
    return false;
}
