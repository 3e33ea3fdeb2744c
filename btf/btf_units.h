/*
 * Old encoders match prototypes to symbols by name alone, and the first unit that has the name
 * wins, even if it only inlined its function. But they write the functions unit by unit, and the
 * linker keeps a unit's code together, so such a record stands out from those of its neighbours.
 * Newer encoders check for themselves, and write the functions sorted by name.
 */
#pragma once

#include "binary/symbols.h"
#include "btf_types.h"

/* The struct symbols whose prototype may be from another unit, as a set. */
GHashTable *btf_find_strays(struct btf_types *types, struct binary *binary);
