/*
 * LLVM does not mark where statements begin. Once it has unrolled or vectorized a loop, a line's
 * instructions for several turns may lie behind one row, and so behind one probe.
 */
#pragma once

#include "base/diagnostics.h"
#include "resolve/site.h"

/*
 * Warns of the lines whose code has more copies than probes. The sites (struct site, or anything
 * that begins with one) from `first` on count, if they are on a line or start an inlined function.
 */
void warn_of_unrolled_loops(struct image *image, const GArray *sites, unsigned first,
                            const char *name, struct diagnostics *diagnostics);
