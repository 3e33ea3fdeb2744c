/* Filters blocks with vector comparisons, and confirms each candidate with memmem(). */
#include "word_search.h"

enum { BLOCK_BYTES = 256, WORD_BYTES = sizeof(uint32_t), PREFETCH_BYTES = 2048 };

/* Whether these two bytes begin anywhere in the block. */
typedef bool block_test(const uint8_t *block, uint16_t half);

/* For SSE2 and NEON. gcc would compare wider vectors lane by lane. */
static bool holds_by_16_bytes(const uint8_t *block, uint16_t half)
{
    typedef uint16_t halves __attribute__((vector_size(16), aligned(1), may_alias));
    typedef uint64_t quads __attribute__((vector_size(16)));
    halves found = {0};

#pragma GCC unroll 16
    for (const uint8_t *at = block; at < block + BLOCK_BYTES; at += sizeof(halves))
        found |= (halves)((*(const halves *)at == half) | (*(const halves *)(at + 1) == half));
    return ((quads)found)[0] | ((quads)found)[1];
}

#ifdef __x86_64__
#include <immintrin.h>

__attribute__((target("avx2"))) static bool holds_by_32_bytes(const uint8_t *block, uint16_t half)
{
    __m256i wanted = _mm256_set1_epi16((short)half), found = _mm256_setzero_si256();

#pragma GCC unroll 8
    for (const uint8_t *at = block; at < block + BLOCK_BYTES; at += sizeof(found))
        found |= _mm256_cmpeq_epi16(_mm256_loadu_si256((const void *)at), wanted) |
                 _mm256_cmpeq_epi16(_mm256_loadu_si256((const void *)(at + 1)), wanted);
    return _mm256_movemask_epi8(found);
}
#endif

static block_test *fastest_test(void)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2"))
        return holds_by_32_bytes;
#endif
    return holds_by_16_bytes;
}

/*
 * Returns the start of the first block that contains the low half of a word, or else of the tail
 * after the last block.
 */
static size_t next_candidate_block(const struct word_set *set, struct bytes bytes, size_t at)
{
    block_test *holds = fastest_test();

    for (; at + BLOCK_BYTES + WORD_BYTES <= bytes.size; at += BLOCK_BYTES) {
        const uint8_t *block = bytes.data + at;
        for (size_t line = 0; line < BLOCK_BYTES; line += 64)
            __builtin_prefetch(block + PREFETCH_BYTES + line);
        for (unsigned i = 0; i < set->count; i++) {
            if (holds(block, set->words[i]))
                return at;
        }
    }
    return at;
}

bool word_set_occurs_in(const struct word_set *set, struct bytes bytes)
{
    for (size_t at = 0; (at = next_candidate_block(set, bytes, at)) < bytes.size;
         at += BLOCK_BYTES) {
        size_t length = MIN(bytes.size - at, BLOCK_BYTES + WORD_BYTES - 1);
        for (unsigned i = 0; i < set->count; i++) {
            if (memmem(bytes.data + at, length, &set->words[i], set->size))
                return true;
        }
    }
    return false;
}
