/* Completes the values that --show, --by and --hist have asked for. */
#pragma once

#include "record/objects.h"
#include "resolve/object_probes.h"

/*
 * Appends the hit's fields from `first` on to the array of struct datum. `function` is the value of
 * $function, and may be NULL.
 */
void append_shown_values(const struct object_recording *request, const struct event *hit,
                         unsigned first, const char *function, GArray *fields);
