/* Compiles the --where condition for each of a plan's sites. */
#pragma once

#include "resolve/plan.h"

/* Sets the site's test. If the engine cannot evaluate conditions, the test refers to the recorded
 * fields. `fields` holds struct field. */
bool site_add_test(struct plan *plan, struct site *site, const struct plan_request *request,
                   const GArray *fields, GError **error);
/* Warns about the sites that cannot evaluate the condition, and fails if none can. Call it after
 * all sites have been added. */
bool plan_settle_condition(struct plan *plan, const struct plan_request *request, GError **error);
