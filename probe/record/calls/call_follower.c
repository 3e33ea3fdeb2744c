#include "call_follower.h"

/* A search skips at most this many calls with higher frames, which may be on another stack. */
enum { MOST_CALLS_PASSED_OVER = 64 };

struct call_follower *call_follower_new(size_t call_size, struct call_observer observer)
{
    struct call_follower *follower = g_new(struct call_follower, 1);

    follower->observer = observer;
    follower->calls = span_table_new((struct span_table_options){
        .span_size = call_size, .owner_size = sizeof(struct thread_spans)});
    return follower;
}

void call_follower_free(struct call_follower *follower)
{
    span_table_free(follower->calls);
    g_free(follower);
}

void *call_follower_innermost(const struct call_follower *follower, const struct origin *origin)
{
    return span_innermost(follower->calls, origin_thread_key(origin));
}

struct event event_of_call(const struct open_call *call, const struct origin *origin)
{
    return (struct event){.kind = EVENT_CALL,
                          .origin = *origin,
                          .site = call->site,
                          .depth = call->span.owner->count - 1};
}

/* Ends a thread's innermost call, and returns the one that enclosed it. */
static struct open_call *end_call(struct call_follower *follower, struct open_call *call,
                                  const struct origin *origin, enum call_ending ending)
{
    struct open_call *outer = (struct open_call *)call->span.outer;
    struct event event = event_of_call(call, origin);

    event.kind = EVENT_RETURN;
    event.ending = ending;
    event.duration = origin->time - MIN(call->start_time, origin->time);
    ((struct thread_spans *)call->span.owner)->latest = *origin;
    follower->observer.ended(follower->observer.state, call, &event);
    span_close(follower->calls, call);
    return outer;
}

static enum arrival arrival_of(const struct call_follower *follower, const struct open_call *open,
                               const struct call_entry *entry)
{
    bool has_other_caller = open->return_address && entry->return_address &&
                            open->return_address != entry->return_address;

    if (open->span.key != entry->frame || has_other_caller || !follower->observer.arrival)
        return ARRIVAL_BY_CALL;
    return follower->observer.arrival(open->span.kind, entry->function);
}

void *call_follower_enter(struct call_follower *follower, const struct origin *origin,
                          struct call_entry entry)
{
    struct open_call *call = call_follower_innermost(follower, origin);

    while (call &&
           (entry.is_handler ? call->span.key == entry.frame : call->span.key <= entry.frame)) {
        enum arrival arrival = arrival_of(follower, call, &entry);
        if (arrival == ARRIVAL_BY_LOOP)
            return NULL;
        if (arrival == ARRIVAL_BY_TAIL_CALL)
            break;
        call = end_call(follower, call, origin, ENDING_UNWOUND);
    }
    call = thread_span_open(follower->calls, origin, entry.frame, entry.function);
    call->return_address = entry.return_address;
    call->start_time = origin->time;
    call->site = entry.site;
    return call;
}

struct open_call *call_follower_find(const struct call_follower *follower,
                                     const struct origin *origin, const void *function,
                                     uint64_t frame)
{
    unsigned passed = 0;

    for (struct open_span *span = call_follower_innermost(follower, origin); span;
         span = span->outer) {
        if (span->key == frame && span->kind == function)
            return (struct open_call *)span;
        if (++passed > MOST_CALLS_PASSED_OVER && span->key > frame)
            break;
    }
    return NULL;
}

void call_follower_leave(struct call_follower *follower, const struct origin *origin,
                         const struct open_call *call, enum call_ending ending)
{
    uint64_t frame = call->span.key;
    struct open_call *innermost = (struct open_call *)call->span.owner->innermost;

    while (innermost != call)
        innermost = end_call(follower, innermost, origin, ENDING_UNWOUND);
    while (innermost && innermost->span.key == frame)
        innermost = end_call(follower, innermost, origin, ending);
}

void call_follower_unwind(struct call_follower *follower, const struct origin *origin,
                          uint64_t frame)
{
    struct open_call *call = call_follower_innermost(follower, origin);

    while (call && call->span.key < frame)
        call = end_call(follower, call, origin, ENDING_UNWOUND);
}

void call_follower_end_task(struct call_follower *follower, const struct origin *origin)
{
    g_autoptr(GPtrArray) threads = threads_ending_with(follower->calls, origin);

    FOR_EACH_POINTER (const struct thread_spans, thread, threads) {
        struct origin ending = *origin;
        ending.goroutine = thread->latest.goroutine;
        ending.has_goroutine_number = thread->latest.has_goroutine_number;
        call_follower_unwind(follower, &ending, UINT64_MAX);
    }
}

/* Counts the thread's calls from the outermost call of one of those functions inward. */
static size_t count_abandoned(const struct thread_spans *thread, GHashTable *functions)
{
    size_t count = thread->owner.count;

    FOR_EACH_SPAN (const struct open_call, call, thread) {
        if (!functions || g_hash_table_contains(functions, call->site->function))
            break;
        count--;
    }
    return count;
}

void call_follower_abandon(struct call_follower *follower, const GPtrArray *functions)
{
    g_autoptr(GPtrArray) threads = span_owners(follower->calls, NULL, NULL);
    g_autoptr(GHashTable) names = functions ? g_hash_table_new(g_str_hash, g_str_equal) : NULL;

    for (unsigned i = 0; functions && i < functions->len; i++)
        g_hash_table_add(names, functions->pdata[i]);
    FOR_EACH_POINTER (const struct thread_spans, thread, threads) {
        struct origin origin = thread->latest;
        struct open_call *call = (struct open_call *)thread->owner.innermost;

        for (size_t count = count_abandoned(thread, names); count; count--)
            call = end_call(follower, call, &origin, ENDING_UNFINISHED);
    }
}
