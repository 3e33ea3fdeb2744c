/* The enumerators of a block, class or namespace, which hide a global of the same name. */
#pragma once

#include "../files/units.h"

struct found_enumerator {
    Dwarf_Die enumeration;
    uint64_t value;
};

/* One that the class itself declares. */
bool find_class_enumerator(struct debug_info *info, Dwarf_Die type, const char *name,
                           struct found_enumerator *found);
/* One of the function, or of its blocks that hold the address. */
bool find_local_enumerator(Dwarf_Die function, uint64_t address, const char *name,
                           struct found_enumerator *found);
/* One of a scope that the unit can see, given by its scope_name(). */
bool find_enumerator_in_scope(struct debug_info *info, Dwarf_CU *cu, const char *scope,
                              const char *name, struct found_enumerator *found);
/* With its namespaces and classes; "" for a unit's top level, or `addr` NULL. */
const char *scope_name(struct debug_info *info, Dwarf_Die scope);
/* For a name with "::", such as "Colour::RED", which is sought from the function's scope outwards.
 */
bool find_qualified_enumerator(struct debug_info *info, Dwarf_Die function, const char *name,
                               struct found_enumerator *found);
