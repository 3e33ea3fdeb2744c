/* Finds errno in a traced program, for $errno. */
#pragma once

#include "resolve/target.h"

/* Returns the address of the thread's errno, as a probe in `target` can compute it; or NULL. */
const struct expr *errno_address(const struct target *target);
