#include "stream/event_limits.h"

#include "stream/held_calls.h"

/* Events may hold long strings, so their number alone does not bound the memory. */
enum { MOST_HELD_BYTES = 256 << 20 };

struct first_events {
    uint64_t left;
    unsigned depth;
    struct event_sink *next;
};

/* The last call that is wanted may still return, so it takes the next one to close the sink. */
static bool take_if_early(void *state, const struct event *event)
{
    struct first_events *first = state;

    if (event_is_open_span(event))
        return sink_take(first->next, event);
    if (event->kind == EVENT_CALL && !first->left)
        return false;
    bool is_open = sink_take(first->next, event);
    bool is_too_deep = first->depth && event->depth >= first->depth;

    if ((event->kind == EVENT_HIT && !event->is_rejected) ||
        (event->kind == EVENT_CALL && !is_too_deep))
        first->left--;
    return is_open && (first->left || (event->kind != EVENT_HIT && event->kind != EVENT_TICK));
}

struct event_sink *first_events_new(struct arena *arena, uint64_t count, unsigned depth,
                                    struct event_sink *next)
{
    struct first_events first = {.left = count, .depth = depth, .next = next};
    return sink_new(arena, take_if_early, arena_copy(arena, &first, sizeof(first)));
}

struct last_events {
    uint64_t most;
    struct event_sink *next;
    GQueue events; /* copies, the oldest first */
    uint64_t count;
    size_t bytes;
    /* These describe the events that have been discarded. */
    struct span_table *open_calls;
    uint64_t skipped, lost;
};

static void free_event(void *copy)
{
    event_clear(copy);
    g_free(copy);
}

/* A return or a stretch belongs to its call, and a note of a loss must not evict an event. */
static bool is_counted(const struct event *event)
{
    return event->site && event->kind != EVENT_RETURN && event->kind != EVENT_STRETCH &&
           !event->is_continued;
}

/* The caller keeps the time, which would otherwise look like its own. */
static void discard_call(struct last_events *last, struct held_call *call, const struct event *end)
{
    struct held_call *caller = (struct held_call *)call->span.outer;

    if (caller)
        caller->event.skipped_time += MAX(end->duration, 1);
    span_close(last->open_calls, call);
}

static void discard_oldest(struct last_events *last)
{
    struct event *event = g_queue_pop_head(&last->events);
    void *open_call = held_calls_innermost(last->open_calls, event);

    if (event->kind == EVENT_CALL)
        held_calls_open(last->open_calls, event);
    else if (event->kind == EVENT_RETURN && open_call)
        discard_call(last, open_call, event);
    else if (event->kind == EVENT_LOST)
        last->lost += event->count;
    last->count -= is_counted(event);
    last->skipped += is_counted(event);
    last->bytes -= event_copy_size(event);
    free_event(event);
}

static bool begins_with_rest_of_call(struct last_events *last)
{
    const struct event *oldest = g_queue_peek_head(&last->events);
    bool is_orphan = oldest && oldest->kind == EVENT_STRETCH && last->count == last->most;

    return is_orphan || (oldest && oldest->kind == EVENT_RETURN);
}

static void hold(struct last_events *last, const struct event *event)
{
    struct event *copy = g_new(struct event, 1);

    *copy = event_copy(event);
    g_queue_push_tail(&last->events, copy);
    last->count += is_counted(event);
    last->bytes += event_copy_size(copy);
    while (last->count > last->most || last->bytes > MOST_HELD_BYTES ||
           begins_with_rest_of_call(last))
        discard_oldest(last);
}

static void pass_on_all(struct last_events *last)
{
    g_autoptr(GPtrArray) threads = span_owners(last->open_calls, NULL, NULL);

    FOR_EACH_POINTER (const struct span_owner, thread, threads) {
        last->skipped -= thread->count;
        FOR_EACH_SPAN (const struct held_call, call, thread)
            sink_take(last->next, &call->event);
    }
    if (last->lost)
        sink_take(last->next, &(struct event){.kind = EVENT_LOST, .count = last->lost});
    for (struct event *event; (event = g_queue_pop_head(&last->events)); free_event(event))
        sink_take(last->next, event);
}

static bool pass_on_end(struct last_events *last, struct event end)
{
    struct recording_result result = *end.outcome;

    pass_on_all(last);
    result.skipped = last->skipped;
    end.outcome = &result;
    return sink_take(last->next, &end);
}

static bool take_for_later(void *state, const struct event *event)
{
    struct last_events *last = state;

    if (event->kind == EVENT_END)
        return pass_on_end(last, *event);
    if (event->kind == EVENT_THROTTLED)
        return sink_take(last->next, event);
    if (event->kind != EVENT_TICK)
        hold(last, event);
    return true;
}

static void clear_last_events(void *last)
{
    g_queue_clear_full(&((struct last_events *)last)->events, free_event);
}

struct event_sink *last_events_new(struct arena *arena, uint64_t count, struct event_sink *next)
{
    struct last_events *last =
        ADOPT(arena, arena_allocate(arena, sizeof(*last)), clear_last_events);

    last->most = count;
    last->next = next;
    last->open_calls = held_calls_new(arena, (struct span_table_options){0});
    return sink_new(arena, take_for_later, last);
}
