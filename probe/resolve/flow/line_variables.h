/* Chooses the variables that a line's probe reads. */
#pragma once

#include "line_plan_private.h"

/* Appends the variables' captures to the site, and returns an array with an element for each. `end`
 * is the address at which the instructions of the site's line end. */
const struct watched_variable *planner_watch_variables(const struct line_planner *planner,
                                                       struct site *site, uint64_t end);
