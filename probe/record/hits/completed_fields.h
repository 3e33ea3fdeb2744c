/* Completes a hit's fields with what cprobe knows or computes, and an engine does not deliver. */
#pragma once

#include "dispatch.h"

/* Appends the fields that cprobe computes from an existing event's record. */
void compute_extras(struct dispatcher *dispatcher, const struct hit *hit, struct event *event);
/* `task` is NULL for a tally, in which only kernel addresses can be named. */
void name_symbols(const struct dispatcher *dispatcher, const struct task *task,
                  const struct datum *data, unsigned count);
/* `data` holds the values of the site's captures from number `first` on. */
void fill_in_function(const struct site *site, unsigned first, struct datum *data, unsigned count);
void fill_in_function_of_hit(const struct hit *hit);
/* `call` is the one that has returned, or NULL. */
void fill_in_known_values(const struct hit *hit, const struct event *event,
                          const struct saved_call *call);
/* Removes the counterparts from the event's fields, and lists those that differ as changes. */
void compare_counterparts(struct dispatcher *dispatcher, const struct binding *binding,
                          struct event *event);
/* An engine needs identifiers for the extras, but users know them by their expressions. */
void name_extras(const struct dispatcher *dispatcher, const struct event *event);
