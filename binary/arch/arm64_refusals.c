/* The arm64 instructions on which the kernel cannot safely place a kprobe or a uprobe. */
#include "arm64.h"

#include "binary/symbols.h"

enum { LONGEST_ATOMIC_SEQUENCE = 128 };

static bool is_exclusive(uint32_t word)
{
    return matches(word, 0x3f000000, 0x08000000);
}

/* A trap between an exclusive load and its store would make the loop spin for ever. */
static bool is_in_atomic_sequence(struct binary *binary, uint64_t address)
{
    const struct symbol *symbol = symbol_at(binary, address);
    uint64_t first =
        MAX(symbol ? symbol->address : 0, address - MIN(address, LONGEST_ATOMIC_SEQUENCE));
    for (uint64_t at = address; at > first;) {
        at -= INSTRUCTION_SIZE;
        uint32_t word = word_at(binary, at);
        if (matches(word, 0x3f800000, 0x08000000) || matches(word, 0x3f400000, 0x08000000))
            return word & 1 << 22;
        if (is_exclusive(word) && binary_kind(binary) != BINARY_PROGRAM)
            return true; /* the kernel treats a load-acquire as an exclusive load */
    }
    return false;
}

const char *arm64_refusal(struct binary *binary, uint64_t address)
{
    uint32_t word = word_at(binary, address);
    unsigned hint = word >> 5 & 0x7f;

    if (matches(word, 0xff000000, 0xd4000000))
        return "a trap or system call";
    if (matches(word, 0xfff00000, 0xd5100000) || matches(word, 0xfff8f01f, 0xd500401f) ||
        matches(word, 0xffffffe0, 0xd53b4220))
        return "a system register instruction";
    if (matches(word, 0xfe000000, 0xd6000000) && !matches(word, 0xff9ffc1f, 0xd61f0000))
        return "an authenticated branch or an exception return";
    if (matches(word, 0xfffff01f, 0xd503201f) && hint != 0 && hint != 7 && hint != 8 &&
        hint != 10 && (hint < 24 || hint > 27) && (hint & ~6U) != 32)
        return "a hint that cannot be stepped";
    if (matches(word, 0x3f800000, 0x08000000) || is_in_atomic_sequence(binary, address))
        return "part of an atomic sequence";
    return NULL;
}
