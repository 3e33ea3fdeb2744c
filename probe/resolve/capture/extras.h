/* The arguments that a command adds to every spec, such as a table's keys. */
#pragma once

#include "resolve/plan.h"

/*
 * Appends a capture for each, which only keeps its place if the site lacks the value. `fields`
 * holds struct field. `troubles` has a place for each, and gets why it is missing if that is still
 * NULL.
 */
void site_add_extras(struct site *site, const struct plan_request *request, const GArray *fields,
                     GPtrArray *troubles);
/* Warns of those that some sites lack. One that all lack is an error, unless the request has
 * `extra_uses` in which to note that another event may have its name. */
bool plan_check_extras(const struct plan *plan, const struct plan_request *request,
                       const GPtrArray *troubles, GError **error);
