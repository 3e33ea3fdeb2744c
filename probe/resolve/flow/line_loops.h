/* Adds statements at loop heads. LLVM begins a statement only where the line changes. A loop whose
 * head is in the middle of a line therefore has no statement there, and its iterations would pass
 * no probe of that line. */
#pragma once

#include "resolve/site.h"

/* Inserts a struct statement at each such head into a function's statements, which stay sorted. */
void statements_add_loop_heads(GArray *statements, struct image *image,
                               const struct instance *function);
