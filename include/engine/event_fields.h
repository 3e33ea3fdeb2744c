/* An existing event's fields, as data and as operands. Their trees read its record at
 * CONTEXT_EVENT. */
#pragma once

#include "engine/existing_events.h"
#include "engine/kernel_filter.h"
#include "resolve/evaluation.h"

struct meaning meaning_of_field(const struct format_field *field);
/* The arena owns its fields, and gets its trees. */
struct evaluation evaluation_of_event(const struct existing_event *event, struct targets *targets,
                                      struct arena *arena);
/* Whether it follows one of the event's pointers, which a BPF program does best. */
bool condition_reaches_past_event(const struct condition *condition,
                                  const struct existing_event *event, struct targets *targets);
/* The whole record as a text, with a length. */
struct shape shape_of_record(const struct event_format *format, struct arena *trees);
/* What the kernel can do of a test that was evaluated so. The arena gets the texts. */
struct kernel_filter kernel_filter_of_event(const struct existing_event *event,
                                            const struct expr *test, struct arena *arena);
