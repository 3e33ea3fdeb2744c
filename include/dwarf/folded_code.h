/* Code that the compiler keeps once for several functions. */
#pragma once

#include "dwarf/instances.h"

/* Whether this inlined copy is really the identical tail of the function that it sits in. */
bool instance_is_borrowed_tail(const struct instance *instance);
/* For an out-of-line tail: the symbol of another function's tail that it stands for too, or NULL.
 */
const char *tail_shared_with(const struct instance *function);
