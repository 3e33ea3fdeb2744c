/*
 * Locations that do not depend on the address in the code: constants, globals and static members.
 */
#pragma once

#include "../files/compile_units.h"
#include "value/location.h"

/* Returns the location of a DW_AT_const_value. */
struct location constant_location(struct debug_info *info, Dwarf_Attribute *attribute);
struct location static_location(struct debug_info *info, uint64_t address);
/* Locates a declaration, or under LTO a definition whose address is recorded in another unit. */
struct location location_by_name(struct debug_info *info, Dwarf_Die die);
struct location static_member_location(struct debug_info *info, Dwarf_Die member);
