/* Where DWARF says that a parameter is when its function is entered. */
#pragma once

#include "../files/compile_units.h"

/*
 * Returns a parameter's first location in DWARF, if that starts at or before this place. The
 * location is not checked.
 */
struct location parameter_as_described(const struct place *place, const char *name);
struct location parameter_die_as_described(const struct place *place, Dwarf_Die parameter);
