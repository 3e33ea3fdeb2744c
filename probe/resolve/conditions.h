/* A condition is for the events that have every field that it names. */
#pragma once

#include "resolve/plan.h"

/* Sets each site's condition and its use. The plan must have its omissions. */
void plan_add_condition(struct plan *plan, const struct condition *condition);
