/* Casts between pointers to C++ classes, which move the pointer if one is a base of the other. */
#pragma once

#include "operators.h"

/* Moves the pointer as a static_cast to `type` does one that is not null. Its type stays. */
bool move_within_object(struct arena *trees, struct scalar *pointer, const struct type *type,
                        GError **error);
