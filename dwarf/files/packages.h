/*
 * A .dwp package holds the .dwo files of a binary, section by section, with an index of the pieces.
 *
 * libdw reads packages only from 0.191 on, and has no call by which to give it a unit. So a copy
 * of the package gets a section table with one unit's pieces alone, and while libdw looks for that
 * unit's .dwo file, the name in the skeleton is that of the copy.
 */
#pragma once

#include "../debug_info_private.h"

/* The package beside the binary or its debug file, for the caller to free; or NULL. */
char *package_path(struct debug_info *info);
/* The split half of a skeleton unit, from that package. Its `addr` is NULL if it is not there. */
Dwarf_Die package_find_unit(struct debug_info *info, Dwarf_CU *skeleton, Dwarf_Attribute *dwo_name);
