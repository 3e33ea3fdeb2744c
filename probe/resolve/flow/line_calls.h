/* Plans the probes on the calls and returns of a function whose lines are traced. */
#pragma once

#include "line_plan_private.h"

/* This also fills in the planner's `copies`, so it must run before the lines are added. */
bool planner_add_calls(struct line_planner *planner, GError **error);
/* Returns when the condition can be evaluated. `condition` may be NULL. */
enum verdict_time verdict_time_of(const struct condition *condition);
