/* Joins the two hits of a span, which the engine has paired, into one event. */
#pragma once

#include "binding.h"
#include "engine/engine.h"
#include "stream/event_stream.h"

struct span_events;

/* The stream owns the result. */
struct span_events *span_events_new(struct event_stream *stream, unsigned table_count);

/* The fields and the site that these give the event are valid until the next call. */

/* `event` is that of the closing hit, and becomes the span's. */
void span_events_join(struct span_events *spans, const struct hit *closing, struct event *event);
/* `event` is that of the opening hit, and becomes that of a span that never closed. */
void span_events_leave_open(struct span_events *spans, const struct hit *opening, uint64_t age,
                            struct event *event);
