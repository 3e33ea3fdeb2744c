/* Finds the types that an object behind an interface, a trait object or a base class may have. */
#pragma once

#include "../debug_info_private.h"

/* This is debug_operations.dynamic_types. */
const GArray *debug_dynamic_types(struct debug_source *source, enum language language,
                                  const struct type *declared);
/* These return struct dynamic_types: all of a Go program's, and those that suit an interface. */
GArray *go_runtime_types(struct debug_info *info);
GArray *go_likely_types(struct debug_info *info, const GArray *all, const struct type *interface);
