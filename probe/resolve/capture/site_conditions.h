/* What --where means at each of a plan's sites. */
#pragma once

#include "resolve/plan.h"

/*
 * Sets the site's test. For an engine that runs no programs, it is over the recorded fields.
 * `fields` holds struct field.
 */
bool site_add_test(struct plan *plan, struct site *site, const struct plan_request *request,
                   const GArray *fields, GError **error);
/* Once all sites are there: warns of those that cannot evaluate it, and fails if none can. */
bool plan_settle_condition(struct plan *plan, const struct plan_request *request, GError **error);
