/* What --where means at each of a plan's sites. */
#pragma once

#include "resolve/plan.h"

/* Sets the site's test, for an engine that runs programs. `fields` holds struct field. */
bool site_add_test(struct plan *plan, struct site *site, const struct plan_request *request,
                   const GArray *fields, GError **error);
/* Once all sites are there. An engine without programs gets the condition as the kernel's filter.
 */
bool plan_settle_condition(struct plan *plan, const struct plan_request *request, GError **error);
