/*
 * Casts between pointers to C++ classes. The pointer is adjusted if one class is a base of the
 * other.
 */
#pragma once

#include "operators.h"

/* Adjusts a non-null pointer as static_cast<type> would. It does not change `pointer->type`. */
bool move_within_object(struct arena *trees, struct scalar *pointer, const struct type *type,
                        GError **error);
