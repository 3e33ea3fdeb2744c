/*
 * Detects prototypes that an old BTF encoder may have matched to the wrong function.
 *
 * Old encoders match prototypes to symbols by name alone. The first compilation unit that has the
 * name wins, even if it only inlined its function. But they write the functions unit by unit, and
 * the linker keeps a unit's code together, so a mismatched function has a different unit from its
 * neighbours in memory. Newer encoders check the match themselves, and sort the functions by name.
 */
#pragma once

#include "binary/symbols.h"
#include "btf_types.h"

/* Returns the set of struct symbols whose prototype may come from another compilation unit. */
GHashTable *btf_find_suspect_prototypes(struct btf_types *types, struct binary *binary);
