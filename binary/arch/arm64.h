/* What the files of the arm64 architecture share. */
#pragma once

#include "arch_private.h"
#include "binary/arm64_words.h"

enum { FP = 29, LR = 30, SP = 31, PC = 32 };

/* These are the functions of the struct arch. */
bool arm64_decode(const uint8_t *bytes, size_t size, uint64_t address, struct instruction *out);
bool arm64_may_jump_to_start(const uint8_t *bytes, size_t size);
void arm64_each_possible_branch(struct bytes code, uint64_t address, branch_visitor *visit,
                                void *data);
const struct expr *arm64_direct_call_target(struct arena *trees, const struct expr *return_address);
const struct expr *arm64_is_plt_stub(struct arena *trees, const struct expr *address);
const char *arm64_refusal(struct binary *binary, uint64_t address);
const struct expr *arm64_parse_operand(struct binary *binary, struct arena *trees, const char *text,
                                       unsigned size);
