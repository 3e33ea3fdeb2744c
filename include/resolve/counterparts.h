/* Reads memory at both the entry and the return, if a %return spec names it without at_entry() or
 * at_return(). The field holds one reading. A second capture of the same name, its counterpart,
 * holds the other. */
#pragma once

#include "resolve/plan.h"

/* The `argument` of a counterpart. Counterparts are the last of their site's captures. */
enum { COUNTERPART_OF_FIELD = -2 };

/* Adds the counterparts if the request asks for them, as many as fit in the probe. */
void site_add_counterparts(struct site *site, const struct plan_request *request);

static inline bool capture_is_read_at_entry(const struct capture *capture)
{
    return capture->is_from_entry || (capture->shape && capture->shape->is_at_entry);
}
