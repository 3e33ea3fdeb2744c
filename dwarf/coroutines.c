/* Finds the ramp function of a coroutine that gcc has compiled. */
#include "coroutines.h"

static bool takes_frame(Dwarf_Die *function)
{
    FOR_EACH_CHILD (child, function) {
        if (dwarf_tag(&child) == DW_TAG_formal_parameter)
            return g_strcmp0(dwarf_diename(&child), "frame_ptr") == 0;
    }
    return false;
}

Dwarf_Die die_ramp_of(Dwarf_Die function)
{
    Dwarf_Die origin = die_origin(function);
    if (dwarf_hasattr_integrate(&origin, DW_AT_decl_line) ||
        !dwarf_hasattr(&origin, DW_AT_artificial) || !takes_frame(&origin))
        return function;

    /*
     * gcc describes a unit's functions in reverse order, and it creates the ramp before the other
     * two.
     */
    const char *name = dwarf_diename(&origin);
    for (Dwarf_Die next = origin; next.addr; next = die_next_sibling(next)) {
        if (dwarf_tag(&next) == DW_TAG_subprogram && g_strcmp0(dwarf_diename(&next), name) == 0 &&
            dwarf_hasattr_integrate(&next, DW_AT_decl_line))
            return next;
    }
    return function;
}
