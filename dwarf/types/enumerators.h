/* The enumerators of a block, class or namespace, which hide a global of the same name. */
#pragma once

#include "../files/compile_units.h"

struct found_enumerator {
    Dwarf_Die enumeration;
    uint64_t value;
};

/* Finds an enumerator that the class itself declares. */
bool find_class_enumerator(struct debug_info *info, Dwarf_Die type, const char *name,
                           struct found_enumerator *found);
/* Finds an enumerator of the function, or of its blocks that contain the address. */
bool find_local_enumerator(Dwarf_Die function, uint64_t address, const char *name,
                           struct found_enumerator *found);
/* Finds an enumerator in a scope that the unit can see. `scope` is as scope_name() returns it. */
bool find_enumerator_in_scope(struct debug_info *info, Dwarf_CU *cu, const char *scope,
                              const char *name, struct found_enumerator *found);
/*
 * Returns the scope's qualified name. It is "" for a unit's top level, and if `scope.addr` is NULL.
 */
const char *scope_name(struct debug_info *info, Dwarf_Die scope);
/* Finds a name with "::", such as "Colour::RED", searching from the function's scope outwards. */
bool find_qualified_enumerator(struct debug_info *info, Dwarf_Die function, const char *name,
                               struct found_enumerator *found);
