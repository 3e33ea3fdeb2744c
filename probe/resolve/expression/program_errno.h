#pragma once

#include "resolve/target.h"

/* The address of this thread's errno, as code in the target can find it; NULL if it cannot. */
const struct expr *errno_address(const struct target *target);
