/* What the files of the x86-64 architecture share. */
#pragma once

#include "arch_private.h"

/* These are DWARF's numbers for the registers. */
enum { RAX = 0, RDX = 1, RBX = 3, RBP = 6, RSP = 7, R12 = 12, RIP = 16 };

/* These are the functions of the struct arch. */
bool x86_64_decode(const uint8_t *bytes, size_t size, uint64_t address, struct instruction *out);
bool x86_64_may_jump_to_start(const uint8_t *bytes, size_t size);
void x86_64_each_possible_branch(struct bytes code, uint64_t address, branch_visitor *visit,
                                 void *data);
const struct expr *x86_64_direct_call_target(struct arena *trees,
                                             const struct expr *return_address);
const struct expr *x86_64_is_plt_stub(struct arena *trees, const struct expr *address);
bool x86_64_is_long_nop(struct bytes code);
const char *x86_64_refusal(struct binary *binary, uint64_t address);
const struct expr *x86_64_parse_operand(struct binary *binary, struct arena *trees,
                                        const char *text, unsigned size);
