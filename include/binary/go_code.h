/* Analysis that is specific to the machine code of Go programs. */
#pragma once

#include "binary/binary.h"

bool binary_has_go_code(struct binary *binary);
/* Whether the code here keeps its goroutine in a register, as compiled code does from Go 1.18 on.
 */
bool go_code_has_goroutine(struct binary *binary, uint64_t address);
/*
 * A Go function begins with a stack check, and restarts from its entry after growing the stack.
 * Returns the first address that runs only once per call, or `entry` if there is no such check.
 */
uint64_t go_entry_past_stack_check(struct binary *binary, uint64_t entry);
/*
 * Returns the REGISTER_BITs that hold garbage after the stack has grown. A function preserves only
 * the parameters that it may still need.
 */
uint64_t go_registers_lost_by_growth(struct binary *binary, uint64_t entry);
/* The path of the main module, for the caller to free; NULL if it was built outside one. */
char *go_main_module(struct binary *binary);
