#include "analyze/call_chooser.h"

#include "call_filter.h"
#include "whole_calls.h"

/* A call, a stretch or a return that has not reached the filter yet. */
struct queued_event {
    GList link; /* in its backlog */
    struct event event;
    enum match match;
    struct whole_call *pending; /* the open call whose match is awaited; or NULL */
};

/* A thread's events, from its outermost pending call on. It exists only while it has any. */
struct backlog {
    GQueue events;
    size_t bytes;
};

struct call_chooser {
    struct call_chooser_options options;
    struct recorded_expression *condition;
    struct whole_calls *calls; /* A pending call's `entry` is its struct queued_event, or NULL. */
    struct call_filter *filter;
    GHashTable *backlogs; /* by origin_thread_key() */
    size_t held_bytes;
    struct match_counts counts;
    uint64_t shortened;    /* the calls that were shown without their callees */
    uint64_t unattributed; /* the timed calls that were shown without their stretches */
};

/* The allocator adds about this much to each of an event's two or three blocks. */
enum { ALLOCATION_OVERHEAD = 96 };

static size_t size_of(const struct queued_event *queued)
{
    return sizeof(*queued) - sizeof(queued->event) + event_copy_size(&queued->event) +
           ALLOCATION_OVERHEAD;
}

static struct queued_event *first_of(const struct backlog *backlog)
{
    return backlog->events.head ? backlog->events.head->data : NULL;
}

static void free_first(struct backlog *backlog)
{
    struct queued_event *first = g_queue_pop_head_link(&backlog->events)->data;

    event_clear(&first->event);
    g_free(first);
}

static void free_backlog(void *backlog)
{
    while (first_of(backlog))
        free_first(backlog);
    g_free(backlog);
}

static void *thread_of(const struct event *event)
{
    return KEY(origin_thread_key(&event->origin));
}

static struct queued_event *enqueue(struct call_chooser *chooser, const struct event *event)
{
    struct backlog *backlog = g_hash_table_lookup(chooser->backlogs, thread_of(event));
    struct queued_event *queued = g_new(struct queued_event, 1);

    if (!backlog) {
        backlog = g_new0(struct backlog, 1);
        g_hash_table_insert(chooser->backlogs, thread_of(event), backlog);
    }
    *queued = (struct queued_event){.link = {.data = queued}, .event = event_copy(event)};
    g_queue_push_tail_link(&backlog->events, &queued->link);
    backlog->bytes += size_of(queued);
    chooser->held_bytes += size_of(queued);
    return queued;
}

static void stop_waiting(struct queued_event *queued)
{
    queued->match = queued->pending->match;
    queued->pending->entry = NULL;
    queued->pending = NULL;
}

/* Gives the filter the events up to the first pending call. Returns whether none are left. */
static bool drain(struct call_chooser *chooser, struct backlog *backlog)
{
    for (struct queued_event *first; (first = first_of(backlog)); free_first(backlog)) {
        if (first->pending && !call_filter_is_decided(chooser->filter, &first->event))
            return false;
        if (first->pending) {
            first->pending->match = MATCH_UNFIT;
            stop_waiting(first);
        }
        if (first->event.kind == EVENT_CALL)
            call_filter_begin(chooser->filter, &first->event, first->match);
        else
            call_filter_continue(chooser->filter, &first->event);
        backlog->bytes -= size_of(first);
        chooser->held_bytes -= size_of(first);
    }
    return true;
}

static void begin_call(void *state, struct whole_call *call)
{
    struct call_chooser *chooser = state;
    const struct event *start = &call->held.event;
    bool is_behind = g_hash_table_contains(chooser->backlogs, thread_of(start));

    if (!is_behind && call_filter_is_decided(chooser->filter, start))
        call->match = MATCH_UNFIT;
    whole_call_test(chooser->calls, call, chooser->condition, NULL);
    if (!is_behind && call->match != MATCH_PENDING) {
        call_filter_begin(chooser->filter, start, call->match);
        return;
    }
    struct queued_event *queued = enqueue(chooser, start);

    queued->match = call->match;
    if (call->match == MATCH_PENDING) {
        queued->pending = call;
        call->entry = queued;
    }
}

/* The filter has seen this call without a match, so it now gets the call again, with no callees. */
static void repeat_evicted_call(struct call_chooser *chooser, const struct whole_call *call,
                                const struct event *end)
{
    struct event start = call->held.event;

    start.skipped_time = call->callee_time;
    if (call_filter_begin(chooser->filter, &start, call->match)) {
        chooser->shortened += start.skipped_time && !end->is_timed;
        chooser->unattributed += end->is_timed;
    }
    call_filter_continue(chooser->filter, end);
}

static void end_call(void *state, struct whole_call *call, const struct event *end)
{
    struct call_chooser *chooser = state;
    struct backlog *backlog = g_hash_table_lookup(chooser->backlogs, thread_of(end));
    bool was_evicted = call->match == MATCH_PENDING && !call->entry;

    whole_call_test(chooser->calls, call, chooser->condition, end);
    if (call->entry)
        stop_waiting(call->entry);
    if (backlog)
        enqueue(chooser, end);
    else
        call_filter_continue(chooser->filter, end);
    if (backlog && drain(chooser, backlog))
        g_hash_table_remove(chooser->backlogs, thread_of(end));
    if (was_evicted)
        repeat_evicted_call(chooser, call, end);
}

/* A call may have lasted long enough by now to decide a condition on its $duration. */
static int retest_first_call(void *thread, void *backlog, void *state)
{
    struct call_chooser *chooser = state;
    struct whole_call *call = first_of(backlog)->pending;

    whole_call_test(chooser->calls, call, chooser->condition, NULL);
    if (call->match != MATCH_PENDING)
        stop_waiting(first_of(backlog));
    return drain(chooser, backlog);
}

/* The backlogs that are at least as large as the average stop waiting for their first call. */
static int evict_if_large(void *thread, void *data, void *state)
{
    struct call_chooser *chooser = state;
    struct backlog *backlog = data;

    if (backlog->bytes < chooser->held_bytes / g_hash_table_size(chooser->backlogs))
        return false;
    stop_waiting(first_of(backlog));
    return drain(chooser, backlog);
}

static void take_stretch(struct call_chooser *chooser, const struct event *stretch)
{
    if (g_hash_table_contains(chooser->backlogs, thread_of(stretch)))
        enqueue(chooser, stretch);
    else
        call_filter_continue(chooser->filter, stretch);
}

bool call_chooser_take(void *state, const struct event *event)
{
    struct call_chooser *chooser = state;
    size_t limit = chooser->options.most_held_bytes;

    whole_calls_take(chooser->calls, event);
    if (event->kind == EVENT_STRETCH)
        take_stretch(chooser, event);
    if (event->kind == EVENT_TICK || chooser->held_bytes > limit)
        g_hash_table_foreach_remove(chooser->backlogs, retest_first_call, chooser);
    while (chooser->held_bytes > limit)
        g_hash_table_foreach_remove(chooser->backlogs, evict_if_large, chooser);
    if (event_is_about_recording(event))
        sink_take(chooser->options.next, event);
    return !chooser->options.next->is_closed && !call_filter_is_done(chooser->filter);
}

struct call_chooser *call_chooser_new(const struct event_stream *stream,
                                      struct call_chooser_options options, GError **error)
{
    struct arena *arena = stream->arena;
    struct call_chooser *chooser = arena_allocate(arena, sizeof(*chooser));
    struct whole_call_observer observer = {
        .began = begin_call, .ended = end_call, .state = chooser};
    struct call_filter_options filter = {
        .counts = &chooser->counts, .most_calls = options.most_calls, .next = options.next};

    *chooser = (struct call_chooser){
        .options = options,
        .condition = recorded_condition_new(arena, options.condition, error),
        .calls = whole_calls_new(arena, observer),
        .filter = call_filter_new(stream, filter),
        .backlogs = ADOPT(arena, g_hash_table_new_full(NULL, NULL, NULL, free_backlog),
                          g_hash_table_unref)};
    return chooser->condition ? chooser : NULL;
}

void call_chooser_finish(struct call_chooser *chooser, struct diagnostics *diagnostics)
{
    g_autoptr(GError) trouble = NULL;

    whole_calls_abandon(chooser->calls);
    /* A missing name only means that the functions which have it were not called. */
    if (!recorded_expression_check(chooser->condition, &trouble) &&
        !error_is(trouble, ERROR_NO_VARIABLE))
        diagnostics_warn(diagnostics, WARNING_MISSED_HITS, error_hint(trouble), "--where: %s",
                         trouble->message);
    if (chooser->shortened)
        diagnostics_warn(diagnostics, WARNING_MISSED_HITS, "Trace fewer functions.",
                         "%" PRIu64 " of the calls that met --where had too many callees to hold "
                         "until then, and those are left out.",
                         chooser->shortened);
    if (chooser->unattributed)
        diagnostics_warn(diagnostics, WARNING_OMITTED_VALUE,
                         "A condition without $retval can decide sooner.",
                         "%" PRIu64 " of the calls that met --where had too many stacks to hold "
                         "until then, so their time is unattributed.",
                         chooser->unattributed);
    match_counts_explain(&chooser->counts, diagnostics);
}
