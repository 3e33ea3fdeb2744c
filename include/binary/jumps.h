/* Where an indirect jump goes, as far as the instructions tell. */
#pragma once

#include "binary/code.h"

/* Whether it goes by a table to a place in its own function, as a switch or a computed goto does.
 */
bool jump_is_switch(struct binary *binary, const struct code *code, const struct instruction *jump);
/* Whether the instructions that lead straight to it change the stack pointer, as an epilogue does.
 */
bool jump_follows_epilogue(struct binary *binary, const struct code *code,
                           const struct instruction *jump);
/* The GOT slot from which it takes its destination, or 0. */
uint64_t jump_got_slot(struct binary *binary, const struct code *code,
                       const struct instruction *jump);
/* The GOT slot through which the PLT stub at this address jumps; 0 if no stub is there. */
uint64_t plt_stub_got_slot(struct binary *binary, uint64_t address);
/*
 * What the instruction would be without retpolines, where a return or an indirect jump is a jump to
 * a thunk. Any other is returned as it is.
 */
struct instruction jump_without_thunk(struct binary *binary, const struct instruction *instruction);
