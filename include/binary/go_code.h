/* What is particular to the machine code of a Go program. */
#pragma once

#include "binary/binary.h"

bool binary_has_go_code(struct binary *binary);
/* Whether the code here keeps its goroutine in a register, as compiled code does from Go 1.18 on.
 */
bool go_code_has_goroutine(struct binary *binary, uint64_t address);
/*
 * A function begins by checking its stack, and if that has to grow, it begins again. This is the
 * first address that a call passes just once; `entry` if there is no such check.
 */
uint64_t go_entry_past_stack_check(struct binary *binary, uint64_t entry);
/* The REGISTER_BITs that hold garbage if the stack has had to grow. A function saves only the
 * parameters that it may need across that. */
uint64_t go_registers_lost_by_growth(struct binary *binary, uint64_t entry);
/* The path of the main module, for the caller to free; NULL if it was built outside one. */
char *go_main_module(struct binary *binary);
