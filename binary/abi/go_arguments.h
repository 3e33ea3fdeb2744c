/*
 * What Go's runtime records about a function's arguments. The argument frame holds the stack
 * parameters, then the stack results, then the spill area for the register parameters.
 */
#pragma once

#include "binary/binary.h"

/* The size of that frame; negative if it is not recorded. */
int64_t go_argument_bytes(struct binary *binary, uint64_t entry);
/*
 * Returns the offset in the frame of results of this size, or a negative number if it is unknown.
 */
int64_t go_results_offset(struct binary *binary, uint64_t entry, int64_t result_bytes);
