/* From DWARF's stack programs to locations. Every operation is understood, or the piece is missing.
 */
#pragma once

#include "dwarf/location.h"

struct translation {
    struct image *image;
    Dwarf_Attribute *attribute; /* where the operations came from; NULL for call frame rules */
    uint64_t address;           /* in the code */
    Dwarf_Die *function;        /* for its frame base; may be NULL */
    const struct expr *frame;   /* the canonical frame address, if the caller has it */
    const struct expr *pushed;  /* on the stack at the start, or NULL */
    bool at_entry;              /* registers still hold their entry values */
};

struct location translate(const struct translation *context, const Dwarf_Op *ops, size_t count);

static inline bool is_location_list(Dwarf_Attribute *location)
{
    Dwarf_Block block;
    return dwarf_formblock(location, &block) != 0;
}
