/*
 * The children of a function's or a block's DIE, by kind and by address. A long function has
 * thousands of them, which a probe on every line would otherwise walk thousands of times.
 */
#pragma once

#include "../files/compile_units.h"

/* The children (Dwarf_Die) that declare a name, in order. The array lasts as long as `info`. */
const GArray *scope_declarations(struct debug_info *info, Dwarf_Die *scope);
/*
 * Returns the scope's direct child blocks (Dwarf_Die) that contain the address or have no ranges,
 * in order.
 */
GArray *scope_blocks_at(struct debug_info *info, Dwarf_Die *scope, uint64_t address);
