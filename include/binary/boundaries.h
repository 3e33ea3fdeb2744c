/*
 * Whether an instruction starts at an address. The kernel does not check that for a uprobe, and one
 * inside an instruction corrupts the program.
 */
#pragma once

#include "binary/binary.h"

enum boundary { BOUNDARY_START, BOUNDARY_INSIDE, BOUNDARY_UNKNOWN };

/*
 * Decodes from the function's start according to the unwind tables or the symbols, because the
 * debug information may be wrong. For BOUNDARY_INSIDE, `around` gets the range of the instruction
 * that contains the address.
 */
enum boundary boundary_at(struct binary *binary, uint64_t address, struct range *around);
