/*
 * A probe on one line does not see how it was reached, as `lines` does. So every path through the
 * function is tried instead, to learn whether `lines` could mark that line as ambiguous.
 */
#pragma once

#include "resolve/plan.h"

/* Adds a note if some of the plan's sites are on such lines, or on others whose hits may not equal
 * their runs: a line in optimized code, and a line that holds a whole loop. */
void note_shared_lines(const struct plan *plan, struct diagnostics *diagnostics);
