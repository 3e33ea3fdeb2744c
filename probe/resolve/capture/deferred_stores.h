/* Finds variables that an optimized loop may keep in a register, and store only when it ends. */
#pragma once

#include "resolve/site.h"

/*
 * Returns whether `value` is a load of a global or a stack slot, the site is in a loop that can
 * repeat without a call or a store to that memory, and the store may have been moved past the
 * loop or deleted.
 */
bool store_may_be_deferred(const struct site *site, const struct expr *value);
