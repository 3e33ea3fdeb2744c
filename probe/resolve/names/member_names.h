/*
 * Suggests members for a name that a struct lacks. A macro such as the kernel's sk_num stands for a
 * member of a nested struct, and debug information has no macros. So nested members count too.
 */
#pragma once

#include "value/value.h"

/* `own_names` (const char *) are the object's own members. The caller frees the hint, or gets NULL.
 */
char *suggest_members(struct value object, const char *wanted, const GPtrArray *own_names);
