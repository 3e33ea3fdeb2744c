/* Finds the opcode of an x86-64 instruction behind its prefixes, without the disassembler. */
#pragma once

#include "base/base.h"

enum { LONGEST_INSTRUCTION = 15 };

/* An instruction, decoded up to its opcode. */
struct opcode {
    uint8_t bytes[2 * LONGEST_INSTRUCTION]; /* padded, so that reads need no bounds checks */
    const uint8_t *code;                    /* the opcode byte; ModRM follows */
    unsigned map;                           /* 0, or 1 for 0F, 2 for 0F 38, 3 for 0F 3A */
    bool is_vex, is_evex, has_size_prefix, has_lock_or_segment;
};

void split_opcode(const uint8_t *bytes, size_t size, struct opcode *out);
/* Returns the length of a ModRM byte together with its SIB byte and its displacement. */
unsigned modrm_length(const uint8_t *modrm);

static inline bool is_one_of(uint8_t code, const char *codes)
{
    return code && strchr(codes, code);
}
