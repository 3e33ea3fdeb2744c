/* Resolves the arguments that a command adds to every spec, such as a table's keys. */
#pragma once

#include "resolve/plan.h"

/* Appends a capture for each extra argument, which is a placeholder if the site lacks the value.
 * `fields` holds struct field. `troubles` has one GError slot for each argument; a slot that is
 * still NULL receives the reason why the value is missing. */
void site_add_extras(struct site *site, const struct plan_request *request, const GArray *fields,
                     GPtrArray *troubles);
/* Warns about the extra arguments that some sites lack. One that all sites lack is an error. The
 * exception is an unknown name when the request has `extra_uses`, since another event may have
 * it. */
bool plan_check_extras(const struct plan *plan, const struct plan_request *request,
                       const GPtrArray *troubles, GError **error);
