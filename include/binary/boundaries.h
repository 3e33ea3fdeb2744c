/*
 * Whether an instruction starts at an address. The kernel does not check that for a uprobe, and one
 * inside an instruction corrupts the program.
 */
#pragma once

#include "binary/binary.h"

enum boundary { BOUNDARY_START, BOUNDARY_INSIDE, BOUNDARY_UNKNOWN };

/*
 * It decodes from where the unwinding tables or the symbols say that the function begins, since the
 * debug information may be what is wrong. `around` gets the instruction, for BOUNDARY_INSIDE.
 */
enum boundary boundary_at(struct binary *binary, uint64_t address, struct range *around);
