/* The variables that a line's probe reads. */
#pragma once

#include "line_plan_private.h"

/*
 * Appends their captures to the site, and returns an element for each. The instructions of the
 * site's line go on until `end`.
 */
const struct watched_variable *planner_watch_variables(const struct line_planner *planner,
                                                       struct site *site, uint64_t end);
