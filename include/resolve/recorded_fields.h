/*
 * Operands for the fields of an event that has been recorded already. An expression over them needs
 * neither the target nor a binary: event_meets() in record/conditions.h evaluates it.
 */
#pragma once

#include "resolve/evaluation.h"
#include "spec/spec.h"

/* `type` is an integer or a pointer. */
struct field recorded_number(struct arena *trees, const char *name, const struct type *type);
struct field recorded_text(struct arena *trees, const char *name);
/*
 * The struct fields of a site, each as it will have been recorded. One that holds a plain $retval
 * or $duration is also there by that name. The array is the caller's.
 */
GArray *recorded_fields_of(const struct site *site, const struct spec *spec, const GArray *fields);
/* Whether a tree needs more than an event's fields and record, and its task's ids and name. */
bool expr_reaches_past_event(const struct expr *expr);
