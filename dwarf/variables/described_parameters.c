#include "described_parameters.h"

#include "../instances_private.h"
#include "dwarf/frames.h"
#include "translate.h"

struct location parameter_die_as_described(const struct place *place, Dwarf_Die parameter)
{
    struct debug_info *info = info_of(place->instance);
    Dwarf_Die function = *instance_die(place->instance);
    Dwarf_Attribute attribute;
    Dwarf_Addr base, start = place->address, end;
    Dwarf_Op *ops;
    size_t count;

    if (!location_attribute(&parameter, DW_AT_location, &attribute) ||
        (is_location_list(&attribute)
             ? dwarf_getlocations(&attribute, 0, &base, &start, &end, &ops, &count) <= 0
             : dwarf_getlocation(&attribute, &ops, &count) != 0) ||
        start > place->address)
        return location_missing(info->trees, OPTIMIZED_OUT);
    struct translation context = {.info = info,
                                  .attribute = &attribute,
                                  .address = place->address,
                                  .function = &function,
                                  .frame_at = frame_address_at};
    return translate(&context, ops, count);
}

struct location parameter_as_described(const struct place *place, const char *name)
{
    Dwarf_Die function = *instance_die(place->instance);

    FOR_EACH_CHILD (child, &function) {
        if (name && dwarf_tag(&child) == DW_TAG_formal_parameter &&
            g_strcmp0(dwarf_diename(&child), name) == 0 && dwarf_hasattr(&child, DW_AT_location))
            return parameter_die_as_described(place, child);
    }
    return location_missing(info_of(place->instance)->trees, OPTIMIZED_OUT);
}
