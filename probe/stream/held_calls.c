#include "stream/held_calls.h"

static void clear_call(void *call)
{
    event_clear(&((struct held_call *)call)->event);
}

struct span_table *held_calls_new(struct arena *arena, struct span_table_options options)
{
    options.span_size = options.span_size ?: sizeof(struct held_call);
    options.clear_span = clear_call;
    return ADOPT(arena, span_table_new(options), span_table_free);
}

void *held_calls_open(struct span_table *calls, const struct event *call)
{
    struct held_call *held =
        span_open(calls, (struct span_id){.owner = origin_thread_key(&call->origin)});
    event_copy_to(&held->event, call);
    return held;
}

void *held_calls_innermost(const struct span_table *calls, const struct event *event)
{
    return span_innermost(calls, origin_thread_key(&event->origin));
}
