/*
 * Memory that a return's spec names without at_entry() or at_return() is read at both times. The
 * field has one reading, and a further capture of the same name, its counterpart, has the other.
 */
#pragma once

#include "resolve/plan.h"

/* The `argument` of a counterpart. Counterparts are the last of their site's captures. */
enum { COUNTERPART_OF_FIELD = -2 };

/* Adds them if the request asks for that, as far as the engine has room. */
void site_add_counterparts(struct site *site, const struct plan_request *request);

static inline bool capture_is_read_at_entry(const struct capture *capture)
{
    return capture->is_from_entry || (capture->shape && capture->shape->is_at_entry);
}
