#pragma once

#include "binary/code.h"

/*
 * The first `most` direct calls and tail calls (struct instruction) of the function that starts
 * here, in an array for the caller.
 */
GArray *calls_of_function(struct binary *binary, uint64_t entry, unsigned most);
