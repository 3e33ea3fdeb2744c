/*
 * What Go's runtime knows of a function's arguments. Their frame holds the parameters that are on
 * the stack, then the results that are, then room to spill the parameters that are in registers.
 */
#pragma once

#include "binary/binary.h"

/* The size of that frame; negative if it is not recorded. */
int64_t go_argument_bytes(struct binary *binary, uint64_t entry);
/* Where results of this size begin in the frame; negative if that cannot be told. */
int64_t go_results_offset(struct binary *binary, uint64_t entry, int64_t result_bytes);
