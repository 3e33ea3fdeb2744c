/* Finds the functions that have a parameter of a pointer's type. */
#pragma once

#include "object_sites.h"

/*
 * Adds a probe for each such parameter, unless the planner has one for it already. The functions
 * are those of the kernel and its modules, or else of the planner's program and its libraries.
 */
bool receivers_add(const struct object_planner *planner, const struct type *pointer,
                   const GPtrArray *globs, GError **error);
