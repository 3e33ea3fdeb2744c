/* What Go's compiler and linker put into a program. */
#pragma once

#include "binary/binary.h"

bool binary_has_go_code(struct binary *binary);
/*
 * A function first checks its stack, and starts again once that has grown or its goroutine has
 * been put aside. This is the first address that each call reaches once: `entry`, if it has no
 * check.
 */
uint64_t go_entry_past_stack_check(struct binary *binary, uint64_t entry);
