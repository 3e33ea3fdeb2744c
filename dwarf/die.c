/* Helpers for reading DWARF's debugging information entries (DIEs) through libdw. */
#include "files/compile_units.h"

enum { MOST_ORIGINS = 16 };

Dwarf_Die die_first_child(Dwarf_Die *parent)
{
    Dwarf_Die child;
    return dwarf_child(parent, &child) == 0 ? child : (Dwarf_Die){0};
}

Dwarf_Die die_next_sibling(Dwarf_Die die)
{
    Dwarf_Die next;
    return dwarf_siblingof(&die, &next) == 0 && next.addr > die.addr ? next : (Dwarf_Die){0};
}

bool die_reference(Dwarf_Die *die, unsigned attribute, Dwarf_Die *target)
{
    Dwarf_Attribute value;
    return dwarf_attr_integrate(die, attribute, &value) && dwarf_formref_die(&value, target);
}

bool die_is_go_result(Dwarf_Die *parameter)
{
    Dwarf_Attribute attribute;
    bool is_result = false;
    dwarf_formflag(dwarf_attr_integrate(parameter, DW_AT_variable_parameter, &attribute),
                   &is_result);
    return is_result;
}

uint64_t die_number(Dwarf_Die *die, unsigned attribute, uint64_t otherwise)
{
    Dwarf_Attribute value;
    Dwarf_Word number;
    return dwarf_formudata(dwarf_attr_integrate(die, attribute, &value), &number) == 0 ? number
                                                                                       : otherwise;
}

const char *die_string(Dwarf_Die *die, unsigned attribute)
{
    Dwarf_Attribute value;
    return dwarf_formstring(dwarf_attr_integrate(die, attribute, &value));
}

Dwarf_Die die_type(Dwarf_Die *die)
{
    Dwarf_Die type;
    if (!die_reference(die, DW_AT_type, &type))
        return (Dwarf_Die){0};
    die_reference(&type, DW_AT_signature, &type);
    return type;
}

Dwarf_Die die_origin(Dwarf_Die die)
{
    Dwarf_Attribute link;
    Dwarf_Die origin;
    for (int hops = 0; hops < MOST_ORIGINS; hops++) {
        if ((!dwarf_attr(&die, DW_AT_abstract_origin, &link) &&
             !dwarf_attr(&die, DW_AT_specification, &link)) ||
            !dwarf_formref_die(&link, &origin))
            break;
        die = origin;
    }
    return die;
}

uint64_t die_entry(Dwarf_Die *die)
{
    Dwarf_Attribute attribute;
    Dwarf_Addr base, start = 0, end;
    Dwarf_Word offset = 0;

    if (dwarf_attr(die, DW_AT_entry_pc, &attribute)) {
        if (dwarf_formaddr(&attribute, &start) == 0)
            return start;
        dwarf_formudata(&attribute, &offset);
    }
    /* The first range is the hot part of the function, wherever the linker put the cold part. */
    if (dwarf_lowpc(die, &start) != 0 && dwarf_ranges(die, 0, &base, &start, &end) <= 0)
        return 0;
    return start + offset;
}

GArray *die_ranges(Dwarf_Die *die)
{
    GArray *ranges = ARRAY_OF(struct range);
    Dwarf_Addr base;
    struct range range;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &range.start, &range.end)) > 0;)
        g_array_append_val(ranges, range);
    return ranges;
}

bool language_is_c(uint64_t language)
{
    return language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 ||
           language == DW_LANG_C11;
}

bool die_is_container(Dwarf_Die *die)
{
    int tag = dwarf_tag(die);
    return tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_structure_type ||
           tag == DW_TAG_class_type || tag == DW_TAG_union_type || tag == DW_TAG_enumeration_type;
}
