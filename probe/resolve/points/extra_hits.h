/* Warns when a probe fires for more than the calls that its point names. */
#pragma once

#include "resolve/plan.h"

/* Each function takes an array of struct site, and gives at most one warning for all of them. */

/* The compiler or the linker may have kept one copy of several identical functions. */
void warn_of_shared_code(struct image *image, const GArray *sites, struct diagnostics *diagnostics);
void warn_of_loops_at_entry(struct image *image, const GArray *sites,
                            struct diagnostics *diagnostics);
