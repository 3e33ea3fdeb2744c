/* Finds the call sites of a function in a binary's machine code. */
#pragma once

#include "binary/arch.h"
#include "binary/code.h"

/* The addresses from the file's first instruction to its last. */
struct range binary_range_of_code(const struct binary *binary);
/* Visits whatever looks like a direct call or jump in the file, even inside another instruction. */
void binary_each_possible_branch(const struct binary *binary, branch_visitor *visit, void *data);

/*
 * Returns up to `most` direct calls and tail calls (struct instruction) to the function at `entry`.
 * The caller frees the array.
 */
GArray *calls_of_function(struct binary *binary, uint64_t entry, unsigned most);
