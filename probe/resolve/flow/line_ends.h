/* An inlined copy has no return, so its call ends where control leaves it for good. */
#pragma once

#include "line_plan_private.h"

/* For the inlined copies among the plan's probes from `first` on, which must have their lines. */
void planner_add_inlined_ends(struct line_planner *planner, unsigned first);
