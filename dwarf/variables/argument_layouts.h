/*
 * The ways in which a C or C++ function's callers may lay out its arguments.
 *
 * DWARF leaves much open. gcc does not mark an ms_abi function, nor say which parameters a clone
 * has kept, and a struct's alignment may be unknown. So every layout is tried, and one is rejected
 * if it disagrees with a location in DWARF or with what the function's code reads. A fact is
 * certain only if all the remaining layouts share it.
 */
#pragma once

#include "value/debug_source.h"

/*
 * Returns the usual convention, unless only Microsoft's fits. Returns CONVENTION_OTHER if neither
 * does.
 */
enum convention convention_of_layouts(const struct instance *function,
                                      const struct prototype *prototype);
/*
 * Returns the distinct locations (struct location) that the layouts give a parameter at the entry.
 * A location has no pieces if its layout does not determine it, and is missing if the parameter is
 * not passed whole. Returns NULL if the layouts cannot be listed.
 */
GArray *possible_places(const struct instance *function, unsigned index);
