/* The dimensions and layout of DWARF array types. */
#pragma once

#include "../files/compile_units.h"
#include "value/type.h"

/* Returns the number of the array's dimensions. */
unsigned array_rank(Dwarf_Die array);
/*
 * Returns the layout after `dimension` indexes have been applied. `home` gives the language, if the
 * array's own unit does not.
 */
struct array_layout array_layout_of(Dwarf_Die array, unsigned dimension, Dwarf_CU *home);
