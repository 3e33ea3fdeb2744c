/* Warns about line probes in unrolled loops. LLVM does not mark where statements begin. After it
 * has unrolled or vectorized a loop, a line's instructions for several iterations may share one
 * line table row, and therefore one probe. */
#pragma once

#include "base/diagnostics.h"
#include "resolve/site.h"

/* Warns about the lines whose code has more copies than probes. It examines the sites from index
 * `first` on that are on a line or start an inlined function. Each element of `sites` is a struct
 * site, or a struct that begins with one. */
void warn_of_unrolled_loops(struct image *image, const GArray *sites, unsigned first,
                            const char *name, struct diagnostics *diagnostics);
