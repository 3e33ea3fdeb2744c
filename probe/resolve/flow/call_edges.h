/* Turns the entry sites of functions into the edges of their calls. See inside_plan.h. */
#pragma once

#include "resolve/inside_plan.h"

/* `entries` holds struct site. A copy whose end cannot be probed is skipped, with a diagnostic. */
bool call_edges_add(struct inside_plan *plan, const GPtrArray *entries,
                    struct diagnostics *diagnostics, GError **error);
