/* Finds the call sites of a function in a binary's machine code. */
#pragma once

#include "binary/code.h"

/*
 * Returns up to `most` direct calls and tail calls (struct instruction) to the function at `entry`.
 * The caller frees the array.
 */
GArray *calls_of_function(struct binary *binary, uint64_t entry, unsigned most);
