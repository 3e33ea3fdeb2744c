/* The index of a file's unwinding tables (.eh_frame_hdr), which survives stripping. */
#pragma once

#include "binary/binary.h"

/*
 * Finds the function, or the cold part of one, that contains the address. Returns false if the
 * index has none.
 */
bool unwind_index_range(struct binary *binary, uint64_t address, struct range *range);
/*
 * Appends the addresses (uint64_t) at which an exception enters the function or the cold part
 * around the address. Returns false if they cannot be found.
 */
bool unwind_index_landing_pads(struct binary *binary, uint64_t address, GArray *pads);
