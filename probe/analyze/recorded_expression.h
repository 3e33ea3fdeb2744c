/*
 * Evaluates an expression on an event's recorded fields, with no binary at hand.
 *
 * A part of the expression is taken from the event if it is a field's name, the expression that a
 * field was recorded from, or a member or element of either. The values give those parts their C
 * types, and the rest is compiled by the same evaluator as a live expression.
 */
#pragma once

#include "spec/spec.h"
#include "stream/event.h"

/* Both last as long as the arena, which the argument must too. */
struct recorded_expression *recorded_condition_new(struct arena *arena, const char *text,
                                                   GError **error);
struct recorded_expression *recorded_argument_new(struct arena *arena,
                                                  const struct argument *argument);
/*
 * Returns false if the event lacks something that the expression names. The value is unknown then,
 * and also if a part of it was unread, or is of a type that the expression cannot take.
 */
bool recorded_expression_evaluate(struct recorded_expression *expression, const struct event *event,
                                  struct datum *value);
/* Does the same, but an unknown value does not show that the expression fits the event. */
bool recorded_expression_try(struct recorded_expression *expression, const struct event *event,
                             struct datum *value);
/* Fails, with the cause, if the expression has been tried on events and has fitted none. */
bool recorded_expression_check(const struct recorded_expression *expression, GError **error);
