/* Warnings of the hits that a point gets from more than the calls that it names. */
#pragma once

#include "resolve/plan.h"

/* Each of these gives at most one warning for all the struct sites. */

/* The compiler or the linker may have kept one copy of several identical functions. */
void warn_of_shared_code(struct image *image, const GArray *sites, struct diagnostics *diagnostics);
void warn_of_loops_at_entry(struct image *image, const GArray *sites,
                            struct diagnostics *diagnostics);
