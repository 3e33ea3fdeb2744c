/* Records the calls of `slow`, from the hits of their edges and the stretches of their threads. */
#include "record/flows.h"

#include "../hits/thread_spans.h"
#include "wait_follower.h"

/* A task's last switches come after its end is reported, so this many ended tasks are known. */
enum { MOST_ENDED_TASKS = 256 };

/* A thread has a second call only while an interrupt runs the function too. */
struct timed_call {
    struct open_span span; /* Its key is the interrupt level, and its kind the entry or NULL. */
    struct origin start;
    const struct event_site *site;
    uint64_t last_seen; /* The call has certainly lasted until this time. */
    uint64_t blocked, runnable;
};

struct timed_calls {
    struct recording *recording;
    struct span_table *open;
    struct wait_follower *waits;
    GHashTable *sites; /* by the function's interned name */
    /* These are for a recording without a function. */
    const struct event_site *of_thread, *of_renamed_thread, *of_goroutine;
    int ended[MOST_ENDED_TASKS];
    unsigned next_ended;
};

static struct timed_call *innermost_call(const struct timed_calls *calls,
                                         const struct origin *origin)
{
    return span_innermost(calls->open, origin_thread_key(origin));
}

static unsigned depth_of(const struct timed_call *call)
{
    return call->span.owner->count - 1;
}

/* The event has the call's origin, site and fields. */
static struct timed_call *begin_call(struct timed_calls *calls, struct event event, uint64_t level,
                                     const struct call_edge *entry)
{
    struct timed_call *call = thread_span_open(calls->open, &event.origin, level, entry);

    call->start = event.origin;
    call->site = event.site;
    call->last_seen = event.origin.time;
    event.kind = EVENT_CALL;
    event.depth = depth_of(call);
    sink_take(calls->recording->sink, &event);
    return call;
}

/* The event has the ending, and may have a result and a time. */
static void end_call(struct timed_calls *calls, struct timed_call *call, struct event event)
{
    uint64_t time = MAX(event.origin.time, call->last_seen);

    event.kind = EVENT_RETURN;
    event.origin = call->start;
    event.origin.time = time;
    event.site = call->site;
    event.depth = depth_of(call);
    event.duration = time - call->start.time;
    event.is_timed = true;
    event.blocked = call->blocked;
    event.runnable = call->runnable;
    sink_take(calls->recording->sink, &event);
    span_close(calls->open, call);
}

static void end_all_calls(struct timed_calls *calls, struct event end)
{
    g_autoptr(GPtrArray) owners = span_owners(calls->open, NULL, NULL);

    FOR_EACH_POINTER (const struct span_owner, owner, owners) {
        for (size_t left = owner->count; left; left--)
            end_call(calls, (struct timed_call *)owner->innermost, end);
    }
}

static const struct event_site *site_of(const struct timed_calls *calls,
                                        const struct call_edge *entry)
{
    const char *name = g_intern_string(entry->site.function);

    if (!g_hash_table_contains(calls->sites, name))
        g_hash_table_insert(
            calls->sites, (void *)name,
            (void *)event_stream_add_site(
                calls->recording->stream,
                (struct event_site){.role = SITE_FUNCTION, .name = name, .function = name}));
    return g_hash_table_lookup(calls->sites, name);
}

static enum call_ending ending_at(const struct call_edge *edge)
{
    if (edge->kind == EDGE_TAIL_CALL)
        return ENDING_TAIL_CALL;
    return edge->kind == EDGE_LANDING && !edge->follows_call ? ENDING_UNWOUND : ENDING_RETURNED;
}

/* An exit that several functions share has the result in the type of only one of them. */
static void take_end(struct timed_calls *calls, struct timed_call *call,
                     const struct call_edge *edge, const struct event *hit)
{
    static const struct datum unknown = {.kind = DATUM_NULL};
    const struct call_edge *entry = call->span.kind;
    bool has_value =
        edge->values.has_result && edge->start->place.instance == entry->start->place.instance;
    struct event end = {.origin = hit->origin, .ending = ending_at(edge)};

    if (entry->values.has_result)
        end.result = has_value ? &hit->fields[edge->values.first] : &unknown;
    end_call(calls, call, end);
}

static void take_edge(struct timed_calls *calls, const struct call_edge *edge, struct event hit)
{
    const struct datum *owner = hit.fields + edge->values.first - EDGE_FIELD_COUNT;
    uint64_t level = owner[EDGE_FIELD_INTERRUPT_LEVEL].number;
    struct timed_call *call;

    hit.origin.goroutine = owner[EDGE_FIELD_GOROUTINE].number;
    hit.origin.has_goroutine_number =
        hit.origin.goroutine && calls->recording->inside->go.id_offset >= 0;
    wait_follower_note_running(calls->waits, &hit.origin);
    /* An earlier call has been unwound at an unknown time, or its coroutine has been left. */
    while ((call = innermost_call(calls, &hit.origin)) &&
           (call->span.key > level || (call->span.key == level && edge->kind == EDGE_ENTRY)))
        end_call(calls, call, (struct event){.ending = ENDING_UNWOUND, .spans_gap = true});
    if (edge->kind == EDGE_ENTRY)
        begin_call(calls,
                   (struct event){.origin = hit.origin,
                                  .site = site_of(calls, edge),
                                  .fields = hit.fields + edge->values.first,
                                  .field_count = hit.field_count - edge->values.first,
                                  .condition_field_count = edge->values.condition_count},
                   level, edge);
    else if (call && call->span.key == level)
        take_end(calls, call, edge, &hit);
}

static bool is_in_call(void *state, const struct origin *origin)
{
    struct timed_call *call = innermost_call(state, origin);

    if (call)
        call->last_seen = MAX(call->last_seen, origin->time);
    return call;
}

static bool has_ended(const struct timed_calls *calls, int tid)
{
    for (size_t i = 0; i < G_N_ELEMENTS(calls->ended); i++) {
        if (calls->ended[i] == tid)
            return true;
    }
    return false;
}

static void end_task(void *state, const struct origin *origin)
{
    struct timed_call *call = innermost_call(state, origin);

    if (call)
        end_call(state, call, (struct event){.origin = *origin, .ending = ENDING_RETURNED});
}

/* A thread gets a new call when it gets a new name, so that $comm is true of all of its time. */
static bool follow_task(void *state, const struct origin *origin)
{
    struct timed_calls *calls = state;
    const struct timed_call *call = innermost_call(calls, origin);
    const struct event_site *site = origin->goroutine ? calls->of_goroutine : calls->of_thread;

    if (call && !origin->goroutine && strcmp(call->start.comm, origin->comm) != 0) {
        end_task(calls, origin);
        site = calls->of_renamed_thread;
    } else if (call || (!origin->goroutine && has_ended(calls, origin->tid))) {
        return is_in_call(calls, origin);
    }
    return begin_call(calls, (struct event){.origin = *origin, .site = site}, 0, NULL);
}

static void take_stretch(void *state, const struct event *own)
{
    struct timed_calls *calls = state;
    struct timed_call *call = innermost_call(calls, &own->origin);
    struct event stretch = *own;

    if (!call)
        return;
    if (stretch.state != STATE_RUNNING) {
        *(stretch.state == STATE_BLOCKED ? &call->blocked : &call->runnable) += stretch.duration;
        call->last_seen = MAX(call->last_seen, stretch.origin.time + stretch.duration);
    }
    stretch.site = call->site;
    stretch.depth = depth_of(call);
    sink_take(calls->recording->sink, &stretch);
}

static void add_thread(void *state, const struct event *stretch)
{
    wait_follower_add_thread(((struct timed_calls *)state)->waits, stretch);
}

static bool is_in_process(const void *thread, const void *pid)
{
    return ((const struct thread_spans *)thread)->latest.pid == *(const int *)pid;
}

/*
 * A program's call may have been unwound unseen, so it counts only as far as it was seen. A call in
 * the kernel goes on after the note, where it cannot be followed.
 */
static struct event end_by_note(const struct timed_call *call, const struct task_note *note)
{
    const struct call_edge *entry = call->span.kind;

    if (!entry)
        return (struct event){.origin.time = note->time, .ending = ENDING_RETURNED};
    if (entry->owner == CALL_IN_KERNEL)
        return (struct event){
            .origin.time = note->time, .ending = ENDING_UNFINISHED, .spans_gap = true};
    return (struct event){.ending =
                              note->change == TASK_ENDED ? ENDING_UNFINISHED : ENDING_UNWOUND};
}

/* An exec gives its thread the process's id, so a call that had another id cannot go on. */
static bool outlasts(const struct timed_call *call, const struct task_note *note)
{
    const struct call_edge *entry = call->span.kind;

    return note->change == TASK_EXECUTED && call->start.tid == note->tid &&
           !call->start.goroutine && (!entry || entry->owner == CALL_IN_KERNEL);
}

static void remember_ended_tasks(struct timed_calls *calls, const struct task_note *note)
{
    bool is_new = note->change == TASK_STARTED || note->change == TASK_EXECUTED;

    for (size_t i = 0; is_new && i < G_N_ELEMENTS(calls->ended); i++)
        calls->ended[i] = calls->ended[i] == note->tid ? 0 : calls->ended[i];
    if (note->change == TASK_ENDED)
        calls->ended[calls->next_ended++ % MOST_ENDED_TASKS] = note->tid;
}

static void note_task_change(void *state, const struct task_note *note)
{
    struct timed_calls *calls = state;
    struct origin task = {.pid = note->pid, .tid = note->tid};

    wait_follower_note_task(calls->waits, note);
    remember_ended_tasks(calls, note);
    if (note->change != TASK_ENDED && note->change != TASK_EXECUTED)
        return;
    g_autoptr(GPtrArray) owners = note->change == TASK_ENDED
                                      ? threads_ending_with(calls->open, &task)
                                      : span_owners(calls->open, is_in_process, &note->pid);
    FOR_EACH_POINTER (const struct span_owner, owner, owners) {
        for (size_t left = owner->count; left; left--) {
            struct timed_call *call = (struct timed_call *)owner->innermost;

            if (!outlasts(call, note))
                end_call(calls, call, end_by_note(call, note));
        }
    }
}

/* After a gap, any call may have ended unseen. */
static bool take_event(void *state, const struct event *event)
{
    struct timed_calls *calls = state;

    if (wait_follower_take(calls->waits, event))
        return !calls->recording->sink->is_closed;
    if (event->kind == EVENT_HIT)
        take_edge(calls, tag_of_hit(event), *event);
    if (event->kind == EVENT_GAP || event->kind == EVENT_THROTTLED)
        end_all_calls(calls, (struct event){.ending = ENDING_UNFINISHED, .spans_gap = true});
    if (event_is_about_recording(event))
        sink_take(calls->recording->sink, event);
    return !calls->recording->sink->is_closed;
}

static const struct event_site *add_site_of_tasks(struct recording *recording,
                                                  struct event_site site)
{
    site.role = SITE_FUNCTION;
    site.function = site.name;
    site.is_whole_task = true;
    return event_stream_add_site(recording->stream, site);
}

static void prepare_whole_tasks(struct timed_calls *calls, struct wait_options *waits,
                                struct run_options *run)
{
    struct recording *recording = calls->recording;

    calls->of_thread = add_site_of_tasks(recording, (struct event_site){.name = "thread"});
    calls->of_renamed_thread =
        add_site_of_tasks(recording, (struct event_site){.name = "thread", .is_resumed = true});
    calls->of_goroutine = add_site_of_tasks(recording, (struct event_site){.name = "goroutine"});
    waits->go_program = go_program_of_workload(recording->targets);
    waits->observer.is_followed = follow_task;
    waits->observer.ended = end_task;
    if (recording->bpf.shares_pids)
        run->thread_found = add_thread;
    else if (recording->workload.pid)
        diagnostics_warn(recording->diagnostics, WARNING_MISSED_HITS,
                         "Run cprobe outside the container.",
                         "in a PID namespace, a thread is seen only from when it next runs.");
}

bool record_timed_calls(struct recording *recording, struct stack_request stack, GError **error)
{
    struct arena *arena = recording->stream->arena;
    struct span_table_options sizes = {.span_size = sizeof(struct timed_call),
                                       .owner_size = sizeof(struct thread_spans)};
    struct timed_calls calls = {.recording = recording,
                                .open = ADOPT(arena, span_table_new(sizes), span_table_free),
                                .sites =
                                    ADOPT(arena, g_hash_table_new(NULL, NULL), g_hash_table_unref)};
    struct wait_options waits = {
        .follower = "slow",
        .go_program = recording->inside ? recording->inside->go.target : NULL,
        .stacks = subscription_for((struct stack_request){0}, stack),
        .observer = {.is_followed = is_in_call, .stretch = take_stretch, .state = &calls}};
    struct run_options run = {
        .task_changed = note_task_change, .of_found_threads = &waits.stacks, .state = &calls};
    struct recorder *recorder = recorder_new(recording, NULL);

    if (!recording->inside)
        prepare_whole_tasks(&calls, &waits, &run);
    calls.waits = wait_follower_new(recording, recorder, &waits, error);
    if (!calls.waits)
        return false;
    bool has_run = recorder_run(recorder, &(struct event_sink){.take = take_event, .state = &calls},
                                &run, error);

    wait_follower_finish(calls.waits);
    end_all_calls(&calls, (struct event){.ending = ENDING_UNFINISHED});
    return has_run;
}
