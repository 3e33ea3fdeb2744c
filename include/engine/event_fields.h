/*
 * Turns the fields of an existing event into data and into operands of expressions. Their trees
 * read the event's record at CONTEXT_EVENT.
 */
#pragma once

#include "engine/existing_events.h"
#include "engine/kernel_filter.h"
#include "resolve/evaluation.h"

struct meaning meaning_of_field(const struct format_field *field);
/* Returns a tracepoint's field with a C type. A string is an array of characters. */
struct value value_of_field(struct arena *trees, const struct format_field *field);
/* The arena owns the fields and the trees of the result. */
struct evaluation evaluation_of_event(const struct existing_event *event, struct targets *targets,
                                      struct arena *arena);
/* Whether the condition dereferences a pointer in the event, which is best done in BPF. */
bool condition_reaches_past_event(const struct condition *condition,
                                  const struct existing_event *event, struct targets *targets);
/* Returns a shape that copies the whole record, as a string with a length. */
struct shape shape_of_record(const struct event_format *format, struct arena *trees);
/*
 * Returns the part of a test from evaluation_of_event() that the kernel can evaluate. The arena
 * owns the strings.
 */
struct kernel_filter kernel_filter_of_event(const struct existing_event *event,
                                            const struct expr *test, struct arena *arena);
