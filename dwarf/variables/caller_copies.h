/*
 * An object that is passed in memory is a copy. A caller may omit the copy if it knows that the
 * function ignores it.
 */
#pragma once

#include "value/debug_source.h"

/* Whether a parameter at this location, at a place that stands for the entry, may be garbage. */
bool may_lack_copy(const struct place *place, const struct type *type, struct location location);
