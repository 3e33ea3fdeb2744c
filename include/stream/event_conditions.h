/* Evaluating a condition in cprobe, on an event that has been recorded. */
#pragma once

#include "stream/event.h"
#include "value/expr.h"

enum truth { TRUTH_FALSE, TRUTH_TRUE, TRUTH_UNDECIDED };

/*
 * `test` is over the event's fields (resolve/recorded_fields.h) and its origin. It may also read
 * the kernel's `record` of the event, which is empty if that is not at hand.
 */
enum truth event_meets(const struct event *event, struct bytes record, const struct expr *test);
/* Evaluates any such tree. Returns false if it has no value. */
bool event_evaluate(const struct event *event, struct bytes record, const struct expr *expr,
                    uint64_t *value);
