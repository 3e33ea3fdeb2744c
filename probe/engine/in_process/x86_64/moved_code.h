/* Decides whether an x86-64 instruction can run at another address, and rewrites it for that. */
#pragma once

#include "../patches.h"
#include "binary/code.h"

/*
 * This long nop comes before a moved instruction that can fault. It goes on with a byte that says
 * how many words the window has pushed so far, and with the distance from its end to the window.
 */
#define FAULT_MARKER "\x66\x66\x66\x66\x0f\x1f\x84"
enum { FAULT_MARKER_BYTES = sizeof(FAULT_MARKER) - 1 + 1 + sizeof(int32_t) };

enum { OPCODE_CALL = 0xe8, OPCODE_JUMP = 0xe9, OPCODE_SHORT_JUMP = 0xeb, OPCODE_NOP = 0x90 };

bool instruction_is_movable(struct image *image, const struct instruction *instruction);
bool instruction_may_fault(struct image *image, const struct instruction *instruction);
/*
 * Returns how many words the instructions from `first` up to `end` push, if raising the stack
 * pointer undoes them all. Otherwise it returns -1.
 */
int words_to_undo(struct image *image, const struct instruction *first,
                  const struct instruction *end);
/* Returns the size of the nop or the breakpoint at the address, or 0 for anything else. */
unsigned padding_at(struct binary *binary, uint64_t address);

#define APPEND_CODE(file, code)                                                                    \
    g_byte_array_append((file)->trampolines, (const uint8_t *)(code), sizeof(code) - 1)

/* These append to the trampolines. `first` is the first instruction of the window. */
void trampolines_add_moved(struct patched_file *file, const struct instruction *first,
                           const struct instruction *instruction);
/* Appends a jump whose distance is left at 0. It has the condition of `jump`, which may be NULL. */
void trampolines_add_open_jump(struct patched_file *file, const struct instruction *jump);
void trampolines_add_jump(struct patched_file *file, uint64_t target);
