/* Identical code folding: code that the compiler or linker keeps once for several functions. */
#pragma once

#include "dwarf/instances.h"

/* Whether this inlined copy is really the identical tail of the function that it sits in. */
bool instance_is_borrowed_tail(const struct instance *instance);
/*
 * Whether the instance is a wrapper that Go's compiler generated around a function of the source.
 * `instance` may be NULL.
 */
bool instance_is_wrapper(const struct instance *instance);
