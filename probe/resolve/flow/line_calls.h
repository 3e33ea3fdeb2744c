/* The probes on the calls and returns of a function whose lines are followed. */
#pragma once

#include "line_plan_private.h"

/* Also fills the planner's copies, so it comes before the lines. */
bool planner_add_calls(struct line_planner *planner, GError **error);
/* `condition` may be NULL. */
enum verdict_time verdict_time_of(const struct condition *condition);
