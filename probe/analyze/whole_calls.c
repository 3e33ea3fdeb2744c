#include "whole_calls.h"

struct calling_thread {
    struct span_owner owner;
    uint64_t last_seen; /* Its open calls have certainly lasted until this time. */
};

struct whole_calls {
    struct whole_call_observer observer;
    struct span_table *open;
    GArray *fields;  /* struct datum: those of the latest hit */
    uint64_t latest; /* the time of the latest call or return in any thread */
};

struct whole_calls *whole_calls_new(struct arena *arena, struct whole_call_observer observer)
{
    struct span_table_options sizes = {.span_size = sizeof(struct whole_call),
                                       .owner_size = sizeof(struct calling_thread)};
    struct whole_calls calls = {.observer = observer,
                                .open = held_calls_new(arena, sizes),
                                .fields = arena_array(arena, sizeof(struct datum))};
    return arena_copy(arena, &calls, sizeof(calls));
}

struct whole_call *whole_calls_innermost(const struct whole_calls *calls, const struct event *event)
{
    return held_calls_innermost(calls->open, event);
}

static struct calling_thread *thread_of(const struct whole_call *call)
{
    return (struct calling_thread *)call->held.span.owner;
}

static struct whole_call *caller_of(const struct whole_call *call)
{
    return (struct whole_call *)call->held.span.outer;
}

static uint64_t time_until(const struct whole_call *call, uint64_t time)
{
    return time - MIN(call->held.event.origin.time, time);
}

static void begin_call(struct whole_calls *calls, const struct event *event)
{
    struct whole_call *call = held_calls_open(calls->open, event);

    thread_of(call)->last_seen = event->origin.time;
    calls->observer.began(calls->observer.state, call);
}

static void end_call(struct whole_calls *calls, struct whole_call *call, struct event end)
{
    /* An unwound call has ended at some time before that was noticed. */
    if (end.ending != ENDING_UNWOUND)
        thread_of(call)->last_seen = MAX(thread_of(call)->last_seen, end.origin.time);
    if (caller_of(call))
        caller_of(call)->callee_time += MAX(end.duration, 1);
    end.spans_gap |= call->spans_gap && !end.is_timed;
    calls->observer.ended(calls->observer.state, call, &end);
    span_close(calls->open, call);
}

static void abandon_thread(struct whole_calls *calls, const struct calling_thread *thread)
{
    for (struct whole_call *call = (void *)thread->owner.innermost, *caller; call; call = caller) {
        const struct event *start = &call->held.event;
        struct event end = {.kind = EVENT_RETURN,
                            .origin = start->origin,
                            .site = start->site,
                            .depth = start->depth,
                            .ending = ENDING_UNFINISHED};

        /* The call's return may be among the events that were lost. */
        end.origin.time = call->spans_gap ? thread->last_seen : calls->latest;
        end.duration = time_until(call, end.origin.time);
        caller = caller_of(call);
        end_call(calls, call, end);
    }
}

void whole_calls_abandon(struct whole_calls *calls)
{
    g_autoptr(GPtrArray) threads = span_owners(calls->open, NULL, NULL);

    FOR_EACH_POINTER (const struct calling_thread, thread, threads)
        abandon_thread(calls, thread);
}

static void mark_gap(struct whole_calls *calls)
{
    g_autoptr(GPtrArray) threads = span_owners(calls->open, NULL, NULL);

    FOR_EACH_POINTER (const struct span_owner, thread, threads) {
        for (struct whole_call *call = (void *)thread->innermost; call && !call->spans_gap;
             call = caller_of(call))
            call->spans_gap = true;
    }
}

void whole_calls_take(struct whole_calls *calls, const struct event *event)
{
    struct whole_call *ending =
        event->kind == EVENT_RETURN ? held_calls_innermost(calls->open, event) : NULL;

    const struct whole_call *waiting =
        event->kind == EVENT_STRETCH ? held_calls_innermost(calls->open, event) : NULL;

    if (waiting)
        thread_of(waiting)->last_seen = MAX(thread_of(waiting)->last_seen, event->origin.time);
    if (event->kind == EVENT_CALL || ending)
        calls->latest = MAX(calls->latest, event->origin.time);
    if (event->kind == EVENT_CALL)
        begin_call(calls, event);
    else if (ending)
        end_call(calls, ending, *event);
    else if (event->kind == EVENT_GAP || event->kind == EVENT_LOST)
        mark_gap(calls);
    else if (event->kind == EVENT_END)
        whole_calls_abandon(calls);
}

/* `slow` sees how long a call has lasted even if it was unwound, or is still open. */
static struct datum duration_of(const struct whole_call *call, const struct event *end)
{
    bool is_exact = end && (end->ending == ENDING_RETURNED ||
                            (end->is_timed && !end->spans_gap && end->ending != ENDING_TAIL_CALL));
    struct datum duration = datum_of_unsigned(
        "$duration", is_exact ? end->duration : time_until(call, thread_of(call)->last_seen));

    duration.is_cut = !is_exact;
    return duration;
}

struct event whole_call_as_hit(struct whole_calls *calls, const struct whole_call *call,
                               const struct event *end)
{
    struct event hit = call->held.event;
    struct datum duration = duration_of(call, end);
    struct datum result = end && end->result ? *end->result : (struct datum){.kind = DATUM_NULL};
    GArray *fields = g_array_set_size(calls->fields, 0);

    g_array_append_vals(fields, hit.fields, hit.field_count);
    g_array_append_val(fields, duration);
    result.name = "$retval";
    if (!end || end->ending == ENDING_UNFINISHED || end->result)
        g_array_append_val(fields, result);
    hit.kind = EVENT_HIT;
    hit.fields = (const void *)fields->data;
    hit.field_count = fields->len;
    return hit;
}

void whole_call_test(struct whole_calls *calls, struct whole_call *call,
                     struct recorded_expression *condition, const struct event *end)
{
    if (call->match != MATCH_PENDING)
        return;
    struct event hit = whole_call_as_hit(calls, call, end);

    call->match = end ? match_of_hit(condition, &hit) : match_so_far(condition, &hit);
    /* A call that hangs has no result yet, and must not be hidden for that. */
    if (call->match == MATCH_UNDECIDED && end && event_is_open_call(end))
        call->match = MATCH_YES;
}
