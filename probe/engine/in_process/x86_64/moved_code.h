/* Decides whether an x86-64 instruction can run at another address, and rewrites it for that. */
#pragma once

#include "../patches.h"
#include "binary/code.h"

/*
 * This long nop comes before a moved instruction that can fault. Its last four bytes are the
 * distance from its end to the instruction's own address.
 */
#define FAULT_MARKER "\x66\x66\x66\x66\x0f\x1f\x84\xcc"
enum { FAULT_MARKER_BYTES = sizeof(FAULT_MARKER) - 1 + sizeof(int32_t) };

enum { OPCODE_CALL = 0xe8, OPCODE_JUMP = 0xe9, OPCODE_SHORT_JUMP = 0xeb, OPCODE_NOP = 0x90 };

bool instruction_is_movable(struct image *image, const struct instruction *instruction);
bool instruction_may_fault(struct image *image, const struct instruction *instruction);
/* Returns the size of the nop or the breakpoint at the address, or 0 for anything else. */
unsigned padding_at(struct binary *binary, uint64_t address);

/* These append to the trampolines. A call becomes a jump, as its return address is pushed already.
 */
void trampolines_add_moved(struct patched_file *file, const struct instruction *instruction);
void trampolines_add_jump(struct patched_file *file, uint64_t target);
