/* Decides from a class's DIE whether it is trivial for the purposes of calls. */
#include "class_passing.h"

static bool is_provided_by_user(Dwarf_Die *method)
{
    return !dwarf_hasattr(method, DW_AT_artificial) && !dwarf_hasattr(method, DW_AT_deleted) &&
           die_number(method, DW_AT_defaulted, DW_DEFAULTED_no) != DW_DEFAULTED_in_class;
}

static bool refers_to(Dwarf_Die parameter, Dwarf_Die *class)
{
    Dwarf_Die type = die_type(&parameter), target;
    if (dwarf_peel_type(&type, &type) != 0 || (dwarf_tag(&type) != DW_TAG_reference_type &&
                                               dwarf_tag(&type) != DW_TAG_rvalue_reference_type))
        return false;
    target = die_type(&type);
    return dwarf_peel_type(&target, &target) == 0 &&
           g_strcmp0(dwarf_diename(&target), dwarf_diename(class)) == 0;
}

/*
 * If the method is a constructor whose first parameter is a reference to its own class, returns its
 * number of parameters. Otherwise returns 0.
 */
static unsigned count_if_copying(Dwarf_Die *method, Dwarf_Die *class)
{
    const char *name = dwarf_diename(method) ?: "", *class_name = dwarf_diename(class) ?: "";
    unsigned count = 0;

    if (strlen(name) != strcspn(class_name, "<") || !g_str_has_prefix(class_name, name))
        return 0;
    FOR_EACH_CHILD (child, method) {
        if (dwarf_tag(&child) == DW_TAG_formal_parameter &&
            !dwarf_hasattr(&child, DW_AT_artificial) && !count++ && !refers_to(child, class))
            return 0;
    }
    return count;
}

enum passing class_passing(Dwarf_Die class)
{
    uint64_t said = die_number(&class, DW_AT_calling_convention, 0);
    bool is_unsure = false;

    if (said)
        return said == DW_CC_pass_by_value ? PASSING_BY_VALUE : PASSING_BY_ADDRESS;
    FOR_EACH_CHILD (child, &class) {
        if (die_number(&child, DW_AT_virtuality, DW_VIRTUALITY_none) != DW_VIRTUALITY_none)
            return PASSING_BY_ADDRESS;
        if (dwarf_tag(&child) != DW_TAG_subprogram)
            continue;
        unsigned copying = count_if_copying(&child, &class);
        if (is_provided_by_user(&child) && (copying == 1 || *(dwarf_diename(&child) ?: "") == '~'))
            return PASSING_BY_ADDRESS;
        /* Further parameters may have defaults, and a class that cannot be copied may still be
         * moved. */
        is_unsure |= copying > 1 || (copying && dwarf_hasattr(&child, DW_AT_deleted));
    }
    return is_unsure ? PASSING_UNKNOWN : PASSING_BY_VALUE;
}
