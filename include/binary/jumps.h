/* Finds where an indirect jump goes, as far as the instructions show. */
#pragma once

#include "binary/code.h"

/*
 * Whether the jump goes through a table to an address in its own function, as a switch or a
 * computed goto does.
 */
bool jump_is_switch(struct binary *binary, const struct code *code, const struct instruction *jump);
/* Whether the straight-line code before the jump changes the stack pointer, as an epilogue does. */
bool jump_follows_epilogue(struct binary *binary, const struct code *code,
                           const struct instruction *jump);
/* Returns the GOT slot from which the jump loads its target, or 0. */
uint64_t jump_got_slot(struct binary *binary, const struct code *code,
                       const struct instruction *jump);
/* The GOT slot through which the PLT stub at this address jumps; 0 if no stub is there. */
uint64_t plt_stub_got_slot(struct binary *binary, uint64_t address);
/*
 * With retpolines, a return or an indirect jump is compiled as a jump to a thunk. This returns the
 * instruction that such a jump stands for, and any other instruction unchanged.
 */
struct instruction jump_without_thunk(struct binary *binary, const struct instruction *instruction);
