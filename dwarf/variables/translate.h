/*
 * Translates DWARF location expressions to locations. A piece with an unsupported operation is
 * reported as missing.
 */
#pragma once

#include "../files/compile_units.h"
#include "value/location.h"

#include <dwarf.h>

struct translation {
    struct debug_info *info;
    Dwarf_Attribute *attribute; /* where the operations came from; NULL for call frame rules */
    uint64_t address;           /* in the code */
    Dwarf_Die *function;        /* for its frame base; may be NULL */
    const struct place *place;  /* for what an optimized-away pointer points to; may be NULL */
    const struct expr *frame;   /* the canonical frame address, if the caller has it */
    /*
     * Finds the frame address if `frame` is NULL. It may be NULL if the operations should not need
     * it.
     */
    const struct expr *(*frame_at)(struct debug_info *info, uint64_t address);
    const struct expr *pushed; /* on the stack at the start, or NULL */
    uint64_t size;             /* of the object in bytes, or 0 if it is not known */
    bool at_entry;             /* registers still hold their entry values */
};

struct location translate(const struct translation *context, const Dwarf_Op *ops, size_t count);

/* Returns the canonical frame address at a function's entry. */
const struct expr *entry_frame(struct debug_info *info);

static inline bool is_location_list(Dwarf_Attribute *location)
{
    Dwarf_Block block;
    return dwarf_formblock(location, &block) != 0;
}

/*
 * Like dwarf_attr(), for a location. Go puts expressions in block forms, which libdw refuses from
 * DWARF 4 on. A short block has the same encoding as an exprloc, so it is relabelled as one.
 */
static inline Dwarf_Attribute *location_attribute(Dwarf_Die *die, unsigned name,
                                                  Dwarf_Attribute *attribute)
{
    Dwarf_Block block;
    if (!dwarf_attr(die, name, attribute))
        return NULL;
    if (attribute->form == DW_FORM_block1 && dwarf_formblock(attribute, &block) == 0 &&
        block.length <= INT8_MAX)
        attribute->form = DW_FORM_exprloc;
    return attribute;
}
