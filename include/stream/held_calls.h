/* The calls of a stream that have not returned yet, for a stage that needs them at the return. */
#pragma once

#include "stream/event.h"
#include "stream/spans.h"

/* The owner is the thread or goroutine. A stage's own struct may begin with this. */
struct held_call {
    struct open_span span;
    struct event event; /* a copy of the call */
};

/* The options need only the sizes of the stage's structs, and how to clear its owners. */
struct span_table *held_calls_new(struct arena *arena, struct span_table_options options);
void *held_calls_open(struct span_table *calls, const struct event *call);
/* The call that a line or a return belongs to; or NULL. */
void *held_calls_innermost(const struct span_table *calls, const struct event *event);
