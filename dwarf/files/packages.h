/*
 * A .dwp package combines the .dwo files of a binary, section by section, with an index of each
 * unit's contributions. libdw reads packages only from 0.191 on, and has no call that accepts a
 * unit. So cprobe copies the package, and gives the copy a section table with only one unit's
 * contributions. While libdw looks for that unit's .dwo file, the file name in the skeleton unit is
 * replaced by the copy's.
 */
#pragma once

#include "../debug_info_private.h"

/*
 * Returns the path of the package beside the binary or its debug file, or NULL. The caller frees
 * it.
 */
char *package_path(struct debug_info *info);
/*
 * Returns the split half of a skeleton unit from that package. Its `addr` is NULL if the package
 * lacks it.
 */
Dwarf_Die package_find_unit(struct debug_info *info, Dwarf_CU *skeleton, Dwarf_Attribute *dwo_name);
