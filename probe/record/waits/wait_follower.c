#include "wait_follower.h"

#include "../hits/thread_spans.h"
#include "kernel/cpu_clock.h"
#include "kernel/processes.h"
#include "wait_causes.h"

/* A thread or a goroutine has at most one, which is a span of its own. */
struct wait {
    struct open_span span;
    struct wait_follower *follower;
    uint64_t subject;
    struct origin owner; /* Its time is when the wait entered its present state. */
    enum task_state state;
    const struct stack *stack;
    bool is_of_goroutine;
    bool is_presumed; /* The thread was running or runnable when the recording began. */
};

struct wait_follower {
    struct recording *recording;
    struct wait_observer observer;
    const GArray *probes;
    const struct target *go_program;
    bool numbers_goroutines;
    struct span_table *waits;
    GHashTable *by_subject;   /* struct wait */
    GHashTable *go_processes; /* the ids of those that are known to run the Go program */
    uint64_t horizon;         /* No hit before this time is missing. */
    bool has_unseen_goroutines;
};

static void clear_wait(void *data)
{
    struct wait *wait = data;

    stack_unref(wait->stack);
    g_hash_table_remove(wait->follower->by_subject, KEY(wait->subject));
}

static struct wait *wait_of(const struct wait_follower *follower, const struct origin *owner)
{
    return span_innermost(follower->waits, origin_thread_key(owner));
}

/* Reports the wait's present state up to this time. */
static void report_stretch(struct wait *wait, uint64_t time, const struct wait_cause *cause)
{
    const struct wait_observer *observer = &wait->follower->observer;
    struct event stretch = {.kind = EVENT_STRETCH,
                            .origin = wait->owner,
                            .stack = wait->stack,
                            .duration = time - MIN(wait->owner.time, time),
                            .state = wait->state,
                            .cause = cause};

    wait->owner.time += stretch.duration;
    if (stretch.duration)
        observer->stretch(observer->state, &stretch);
}

static void end_wait(struct wait *wait, uint64_t time, const struct wait_cause *cause)
{
    report_stretch(wait, time, cause);
    span_close(wait->follower->waits, wait);
}

/* `start` has the owner, the state and the stack. */
static struct wait *begin_wait(struct wait_follower *follower, uint64_t subject,
                               const struct event *start)
{
    struct wait *earlier = g_hash_table_lookup(follower->by_subject, KEY(subject));

    if (earlier)
        span_close(follower->waits, earlier);
    struct wait *wait = thread_span_open(follower->waits, &start->origin, 0, NULL);

    wait->follower = follower;
    wait->subject = subject;
    wait->owner = start->origin;
    wait->state = start->state;
    wait->stack = stack_ref(start->stack);
    g_hash_table_insert(follower->by_subject, KEY(subject), wait);
    return wait;
}

/*
 * Returns whether the hit's maker is running as far as its waits are concerned. A goroutine that
 * has parked still has its thread for a moment, and a hit may precede the reading of /proc.
 */
static bool confirm_running(struct wait_follower *follower, const struct origin *origin)
{
    struct wait *wait = wait_of(follower, origin);

    if (wait && (wait->is_of_goroutine || origin->time < wait->owner.time))
        return false;
    if (wait)
        end_wait(wait, wait->is_presumed ? 0 : origin->time, NULL);
    return true;
}

void wait_follower_note_running(struct wait_follower *follower, const struct origin *origin)
{
    struct wait *wait = wait_of(follower, origin);

    if (origin->goroutine)
        g_hash_table_add(follower->go_processes, KEY(origin->pid));
    if (wait)
        end_wait(wait, origin->time, NULL);
    follower->horizon = MAX(follower->horizon, origin->time);
}

static bool is_in_go_process(const struct wait_follower *follower, const struct origin *origin)
{
    return g_hash_table_contains(follower->go_processes, KEY(origin->pid));
}

static struct origin as_goroutine(const struct wait_follower *follower, struct origin origin,
                                  uint64_t goroutine)
{
    origin.goroutine = goroutine;
    origin.has_goroutine_number = goroutine && follower->numbers_goroutines;
    return origin;
}

/* Outside the Go program, the field holds whatever was at those addresses. */
static struct origin maker_of(const struct wait_follower *follower, const struct event *hit)
{
    return as_goroutine(
        follower, hit->origin,
        is_in_go_process(follower, &hit->origin) ? hit->fields[WAIT_FIELD_GOROUTINE].number : 0);
}

/* A thread that C has started is not the runtime's, and nor is one that is only starting up. */
static bool is_of_go_runtime(const struct wait_follower *follower, const struct event *hit)
{
    return is_in_go_process(follower, &hit->origin) &&
           hit->fields[WAIT_FIELD_GOROUTINE].kind != DATUM_NULL;
}

/* A thread of Go's that has no goroutine is only looking for one. */
static bool follows_maker(struct wait_follower *follower, const struct event *hit)
{
    bool is_idle = is_of_go_runtime(follower, hit) && !hit->origin.goroutine;

    return !is_idle && confirm_running(follower, &hit->origin) &&
           follower->observer.is_followed(follower->observer.state, &hit->origin);
}

static struct event start_of_wait(const struct event *hit, struct origin owner)
{
    return (struct event){.origin = owner,
                          .stack = hit->stack,
                          .state = hit->fields[WAIT_FIELD_IS_BLOCKED].number ? STATE_BLOCKED
                                                                             : STATE_RUNNABLE};
}

static void wake(struct wait_follower *follower, uint64_t subject, const struct event *hit)
{
    struct wait *wait = g_hash_table_lookup(follower->by_subject, KEY(subject));

    if (!wait || wait->state != STATE_BLOCKED || hit->origin.time < wait->owner.time)
        return;
    struct wait_cause cause =
        cause_of_waking(hit, wait->stack, follower->recording->stream->stacks);

    report_stretch(wait, hit->origin.time, &cause);
    wait->state = STATE_RUNNABLE;
}

/*
 * A waker on another CPU can come just before its subject has left the CPU, and is then not seen.
 * So a wait that ends without one was runnable throughout.
 */
static void resume(struct wait_follower *follower, uint64_t subject, const struct event *hit)
{
    struct wait *wait = g_hash_table_lookup(follower->by_subject, KEY(subject));
    struct wait_cause rival = {.kind = CAUSE_TASK, .task = hit->origin};

    if (!wait || hit->origin.time < wait->owner.time)
        return;
    wait->state = STATE_RUNNABLE;
    end_wait(wait, hit->origin.time, hit->origin.tid && !wait->is_of_goroutine ? &rival : NULL);
}

static void take_birth(struct wait_follower *follower, uint64_t tid, const struct event *hit)
{
    struct origin child = as_goroutine(follower, hit->origin, 0);

    child.pid = (int)hit->fields[WAIT_FIELD_PROCESS].number;
    child.tid = (int)tid;
    if (!is_in_go_process(follower, &child) &&
        follower->observer.is_followed(follower->observer.state, &child))
        begin_wait(follower, tid, &(struct event){.origin = child, .state = STATE_RUNNABLE});
}

static void take_sample(struct wait_follower *follower, const struct event *hit)
{
    struct event sample = {.kind = EVENT_STRETCH,
                           .origin = hit->origin,
                           .stack = hit->stack,
                           .duration = CPU_CLOCK_PERIOD_NANOSECONDS,
                           .state = STATE_RUNNING};

    follower->observer.stretch(follower->observer.state, &sample);
}

static void take_scheduler_hit(struct wait_follower *follower, enum wait_step step,
                               const struct event *hit)
{
    uint64_t subject = hit->fields[WAIT_FIELD_SUBJECT].number;
    struct event start = start_of_wait(hit, hit->origin);

    if (step == WAIT_WOKEN)
        return wake(follower, subject, hit);
    if (step == WAIT_ENDS)
        return resume(follower, subject, hit);
    if (step == WAIT_BORN)
        return take_birth(follower, subject, hit);
    if (!follows_maker(follower, hit))
        return;
    if (step == WAIT_BEGINS)
        begin_wait(follower, subject, &start);
    else if (step == WAIT_SAMPLE)
        take_sample(follower, hit);
}

static void take_runtime_hit(struct wait_follower *follower, enum wait_step step,
                             const struct event *hit)
{
    const struct wait_observer *observer = &follower->observer;
    struct origin owner =
        as_goroutine(follower, hit->origin, hit->fields[WAIT_FIELD_SUBJECT].number);
    uint64_t subject = origin_thread_key(&owner);
    struct event start = start_of_wait(hit, owner);

    if (!owner.goroutine)
        return;
    if (step == WAIT_WOKEN)
        return wake(follower, subject, hit);
    if (step == WAIT_EXITED && observer->ended)
        return observer->ended(observer->state, &owner);
    if (step == WAIT_ENDS) {
        resume(follower, subject, hit);
        observer->is_followed(observer->state, &owner);
    } else if (confirm_running(follower, &owner) &&
               observer->is_followed(observer->state, &owner)) {
        begin_wait(follower, subject, &start)->is_of_goroutine = true;
    }
}

static void take_hit(struct wait_follower *follower, const struct wait_probe *probe,
                     struct event hit)
{
    const struct wait_observer *observer = &follower->observer;
    struct origin thread = as_goroutine(follower, hit.origin, 0);

    follower->horizon = MAX(follower->horizon, hit.origin.time);
    if (probe->is_of_goroutine)
        g_hash_table_add(follower->go_processes, KEY(thread.pid));
    if (observer->ended && is_of_go_runtime(follower, &hit))
        observer->ended(observer->state, &thread);
    hit.origin = maker_of(follower, &hit);
    if (probe->is_of_goroutine)
        take_runtime_hit(follower, probe->step, &hit);
    else
        take_scheduler_hit(follower, probe->step, &hit);
}

/* The array of struct span_owners is freed. */
static void end_waits(GPtrArray *owners, uint64_t time)
{
    FOR_EACH_POINTER (const struct span_owner, owner, owners)
        end_wait((struct wait *)owner->innermost, time, NULL);
    g_ptr_array_unref(owners);
}

static bool is_own_probe(const struct wait_follower *follower, const void *tag)
{
    uintptr_t offset = (uintptr_t)tag - (uintptr_t)follower->probes->data;
    return offset < follower->probes->len * sizeof(struct wait_probe);
}

bool wait_follower_take(struct wait_follower *follower, const struct event *event)
{
    if (event->kind == EVENT_GAP || event->kind == EVENT_THROTTLED)
        end_waits(span_owners(follower->waits, NULL, NULL), follower->horizon);
    if (event->kind != EVENT_HIT || !is_own_probe(follower, tag_of_hit(event)))
        return false;
    take_hit(follower, tag_of_hit(event), *event);
    return true;
}

void wait_follower_note_task(struct wait_follower *follower, const struct task_note *note)
{
    struct origin task = {.pid = note->pid, .tid = note->tid};
    bool is_end = note->change == TASK_ENDED || note->change == TASK_EXECUTED;

    if (is_end && note->pid == note->tid &&
        g_hash_table_remove(follower->go_processes, KEY(note->pid)))
        end_waits(threads_ending_with(follower->waits, &task), note->time);
}

static bool runs_go_program(const struct wait_follower *follower, int pid)
{
    g_autoptr(GArray) mappings = follower->go_program ? process_code(pid) : NULL;

    for (unsigned i = 0; mappings && i < mappings->len; i++) {
        if (g_array_index(mappings, struct mapped_code, i).inode ==
            binary_file(follower->go_program->image->binary)->status.st_ino)
            return true;
    }
    return false;
}

void wait_follower_add_thread(struct wait_follower *follower, const struct event *stretch)
{
    const struct origin *thread = &stretch->origin;

    if (is_in_go_process(follower, thread))
        return;
    if (runs_go_program(follower, thread->pid)) {
        g_hash_table_add(follower->go_processes, KEY(thread->pid));
        follower->has_unseen_goroutines = true;
    } else if (follower->observer.is_followed(follower->observer.state, thread)) {
        begin_wait(follower, thread->tid, stretch)->is_presumed = stretch->state == STATE_RUNNABLE;
    }
}

void wait_follower_finish(struct wait_follower *follower)
{
    struct recording *recording = follower->recording;

    if (!recording->result.is_cut_short)
        follower->horizon = MAX(follower->horizon, recording->stop_time);
    end_waits(span_owners(follower->waits, NULL, NULL), follower->horizon);
    if (follower->has_unseen_goroutines)
        diagnostics_add(recording->diagnostics,
                        (struct diagnostic){.severity = SEVERITY_NOTE,
                                            .code = WARNING_MISSED_HITS,
                                            .message = "a goroutine that was parked at the start "
                                                       "is seen only from when it next runs."});
}

static void subscribe(struct recorder *recorder, const struct wait_probe *probe,
                      struct subscription subscription)
{
    bool is_in_other_task = probe->step == WAIT_WOKEN || probe->step == WAIT_ENDS;

    if (!probe->takes_stack)
        subscription.stack_mode = STACK_NONE;
    /* What kind of waker it is may show only deep in its stack. */
    if (probe->step == WAIT_WOKEN)
        subscription.stack_depth = MAX(subscription.stack_depth, DEFAULT_STACK_DEPTH);
    subscription.is_everywhere = is_in_other_task && !probe->is_of_goroutine;
    subscription.ignores_inside = is_in_other_task;
    subscription.only_serves = true;
    subscription.wait = probe;
    subscription.tag = probe;
    recorder_add_site(recorder, &probe->site, &subscription);
}

static const GArray *plan_probes(const struct recording *recording,
                                 const struct wait_options *options, struct go_runtime *go,
                                 GError **error)
{
    struct wait_request request = {.targets = recording->targets,
                                   .catalog = recording->engine->capabilities.tracepoints,
                                   .go = options->go_program ? go : NULL,
                                   .is_inside = recording->inside,
                                   .wants_stacks = stack_is_wanted(options->stacks.stack_mode),
                                   .wants_lives = options->observer.ended,
                                   .shares_pids = recording->bpf.shares_pids,
                                   .arena = recording->stream->arena};

    if (!recording->bpf.is_modern)
        return FAIL_NULL(error, ERROR_FAILED,
                         "%s needs Linux 6.0 or later, for BPF to read the scheduler's tasks.",
                         options->follower);
    if (request.go && !go_runtime_of(options->go_program, options->follower, go, error))
        return NULL;
    return wait_plan_new(&request, error);
}

struct wait_follower *wait_follower_new(struct recording *recording, struct recorder *recorder,
                                        const struct wait_options *options, GError **error)
{
    struct arena *arena = recording->stream->arena;
    struct go_runtime go = {0};
    struct wait_follower follower = {.recording = recording,
                                     .observer = options->observer,
                                     .probes = plan_probes(recording, options, &go, error),
                                     .go_program = options->go_program};
    struct span_table_options sizes = {.span_size = sizeof(struct wait),
                                       .owner_size = sizeof(struct thread_spans),
                                       .clear_span = clear_wait};

    if (!follower.probes)
        return NULL;
    follower.numbers_goroutines = go.id_offset >= 0;
    follower.go_processes = ADOPT(arena, g_hash_table_new(NULL, NULL), g_hash_table_unref);
    follower.by_subject = ADOPT(arena, g_hash_table_new(NULL, NULL), g_hash_table_unref);
    follower.waits = ADOPT(arena, span_table_new(sizes), span_table_free);
    FOR_EACH (const struct wait_probe, probe, follower.probes)
        subscribe(recorder, probe, options->stacks);
    return arena_copy(arena, &follower, sizeof(follower));
}
