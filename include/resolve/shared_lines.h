/* Warns about line probes whose hits may mislead. Unlike `lines`, a probe on one line does not see
 * the path that reached it. So every path through the function is simulated, to find whether
 * `lines` could mark that line as ambiguous. */
#pragma once

#include "resolve/plan.h"

/* Adds a note if some of the plan's sites are on ambiguous lines. It also covers other lines whose
 * hits may differ from their executions: lines in optimized code, and lines that hold a whole
 * loop. */
void note_shared_lines(const struct plan *plan, struct diagnostics *diagnostics);
