/* Builds operands for the fields of an event that has already been recorded. An expression over
 * them needs neither the target nor a binary, so it can be evaluated from the event alone. */
#pragma once

#include "resolve/evaluation.h"
#include "spec/spec.h"

/* `type` is an integer or a pointer. */
struct field recorded_number(struct arena *trees, const char *name, const struct type *type);
struct field recorded_text(struct arena *trees, const char *name);
/* Returns a site's fields (struct field) as they will be recorded. A field that holds a plain
 * $retval or $duration also appears under that name. The caller owns the array. */
GArray *recorded_fields_of(const struct site *site, const struct spec *spec, const GArray *fields);
/* Returns whether a tree needs more than an event's fields and record, and its task's ids and
 * name. */
bool expr_reaches_past_event(const struct expr *expr);
