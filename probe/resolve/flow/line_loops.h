/*
 * LLVM begins a statement only where the line changes. A loop whose head lies in the middle of a
 * line then has none there, and its turns would pass no probe of that line.
 */
#pragma once

#include "resolve/site.h"

/* Adds a struct statement at each such head to all those of a function, which stay in order. */
void statements_add_loop_heads(GArray *statements, struct image *image,
                               const struct instance *function);
