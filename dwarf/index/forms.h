/* Attribute values, as the readers of raw DIEs and line tables need them. */
#pragma once

#include "../debug_info_private.h"
#include "base/cursor.h"

#include <dwarf.h>

struct encoding {
    const struct debug_sections *sections;
    uint64_t str_offsets_base;
    uint8_t version, offset_size, address_size;
};

enum { FORM_VARIES = -1 };

/* The size in bytes, or FORM_VARIES. */
int form_size(const struct encoding *encoding, unsigned form);
/* Steps over a value, and returns it if it is a number. An unknown form fails the cursor. */
uint64_t form_read(const struct encoding *encoding, unsigned form, struct cursor *cursor);
/* Steps over a value, and returns it if it is a string in this file; otherwise NULL. */
const char *form_read_string(const struct encoding *encoding, unsigned form, struct cursor *cursor);
