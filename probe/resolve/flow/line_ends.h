/* Plans where calls of inlined copies end. An inlined copy has no return instruction, so its call
 * ends where control leaves its code for the last time. */
#pragma once

#include "line_plan_private.h"

/* Handles the inlined copies among the plan's probes from index `first` on. The probes on their
 * lines must have been added already. */
void planner_add_inlined_ends(struct line_planner *planner, unsigned first);
