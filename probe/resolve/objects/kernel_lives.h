/* Finds where the kernel frees, reuses or copies the objects of a type. */
#pragma once

#include "object_sites.h"

/* Adds the probes for the objects that such a pointer points to. `start` is the user's own point,
 * or NULL.
 */
void kernel_lives_add(const struct object_planner *planner, const struct type *pointer,
                      const struct spec *start);
/* Adds the probe that ends all watches when the module is unloaded. */
void kernel_lives_add_unloading(const struct object_planner *planner, const char *module);
