/* Code that the compiler keeps once for several functions. */
#pragma once

#include "dwarf/instances.h"

/* Whether this inlined copy is really the identical tail of the function that it sits in. */
bool instance_is_borrowed_tail(const struct instance *instance);
/* Whether Go's compiler made it, only to call the function that the source has. It takes NULL. */
bool instance_is_wrapper(const struct instance *instance);
