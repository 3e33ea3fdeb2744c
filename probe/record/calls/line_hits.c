/* Turns the hits of a line plan's probes into calls, lines and returns. */
#include "record/line_hits.h"

#include "../waits/wait_follower.h"
#include "call_probes.h"
#include "line_log.h"
#include "line_sites.h"
#include "resolve/unwinding_sites.h"

struct followed_call {
    struct open_call call; /* Its function is a struct followed_copy. */
    struct logged_call *logged;
};

/* A hit that waits for the others at its address, which fire in no known order. */
struct waiting_hit {
    const struct line_probe *probe;
    struct event event; /* a copy */
};

struct line_follower {
    struct recording *recording;
    const struct lines_request *request;
    struct call_follower *calls;
    struct line_log *log;
    struct wait_follower *waits; /* NULL without --times */
    GHashTable *sites;           /* from add_sites_of_line_plan() */
    GHashTable *waiting;         /* a GArray of struct waiting_hit, by origin_thread_key() */
    const struct line_hit *exit; /* while one is being handled */
    bool sees_unwinding;         /* The event that is being handled is the very end of the calls. */
    uint64_t undecided;          /* the calls for which --where could not be evaluated */
};

static void log_ending(void *state, struct open_call *call, struct event *event)
{
    const struct line_follower *follower = state;
    struct logged_call *logged = ((struct followed_call *)call)->logged;

    if (event->ending == ENDING_UNWOUND && follower->sees_unwinding)
        line_log_note_time(logged, event->origin.time);
    else if (event->ending == ENDING_UNWOUND)
        line_log_forget_times(logged);
    line_log_end_call(follower->log, logged,
                      event->ending == ENDING_UNWOUND ? NULL : follower->exit, event->ending);
}

static enum arrival arrival_of(const void *open_function, const void *new_function)
{
    const struct followed_copy *copy = new_function;
    return open_function == copy && copy->loops_to_start ? ARRIVAL_BY_LOOP : ARRIVAL_BY_CALL;
}

/* An interrupt may run the function on another stack, and nothing in the kernel skips a return. */
static bool ends_only_by_return(const struct line_follower *follower, const struct origin *origin)
{
    const struct open_span *call = call_follower_innermost(follower->calls, origin);
    const struct followed_copy *copy = call ? call->kind : NULL;
    return copy && copy->is_in_kernel && !copy->is_inlined;
}

static bool records_caller(const struct line_probe *probe)
{
    return probe->kind == PROBE_OF_CALL && !probe->copy->is_in_kernel && !probe->copy->is_inlined;
}

static void enter(struct line_follower *follower, const struct line_hit *hit,
                  struct call_entry entry)
{
    entry.function = hit->probe->copy;
    entry.site = g_hash_table_lookup(follower->sites, entry.function);
    entry.is_handler |= ends_only_by_return(follower, &hit->origin);

    struct followed_call *call = call_follower_enter(follower->calls, &hit->origin, entry);
    if (!call)
        return;
    const struct followed_call *outer = (const struct followed_call *)call->call.span.outer;
    call->logged = line_log_begin_call(follower->log, outer ? outer->logged : NULL, hit);
}

/* The entry's frame is 0 if it is not known. */
static void run_line(struct line_follower *follower, const struct line_hit *hit,
                     struct call_entry entry)
{
    const struct followed_copy *copy = hit->probe->copy;

    if (copy && entry.frame && call_follower_find(follower->calls, &hit->origin, copy, entry.frame))
        call_follower_unwind(follower->calls, &hit->origin, entry.frame);
    else if (copy && entry.frame)
        enter(follower, hit, entry);

    const struct followed_call *call = call_follower_innermost(follower->calls, &hit->origin);
    if (call)
        line_log_add_line(follower->log, call->logged, hit);
}

static void leave(struct line_follower *follower, const struct line_hit *hit, uint64_t frame)
{
    const struct open_call *call =
        call_follower_find(follower->calls, &hit->origin, hit->probe->copy, frame);
    bool is_tail_call = hit->probe->site.exit == EXIT_TAIL_CALL;

    follower->exit = hit;
    if (call)
        call_follower_leave(follower->calls, &hit->origin, call,
                            is_tail_call ? ENDING_TAIL_CALL : ENDING_RETURNED);
    follower->exit = NULL;
}

static void follow(struct line_follower *follower, const struct line_probe *probe,
                   const struct event *event)
{
    unsigned count = probe->site.captures->len - TAIL_CAPTURES;
    const struct datum *tail = event->fields + count;
    bool has_verdict = tail[TAIL_VERDICT].kind != DATUM_NULL;
    struct call_entry entry = {
        .frame = tail[TAIL_FRAME].kind == DATUM_NULL ? 0 : tail[TAIL_FRAME].number};
    struct line_hit hit = {.probe = probe,
                           .origin = event->origin,
                           .values = event->fields,
                           .value_count = count,
                           .meets_condition = has_verdict && tail[TAIL_VERDICT].number};

    /* Only a probe at which --where decides reads a verdict. */
    follower->undecided +=
        !has_verdict &&
        g_array_index(probe->site.captures, struct capture, count + TAIL_VERDICT).expr;
    if (records_caller(probe))
        read_caller_fields(tail + TAIL_CAPTURES, &probe->site, &entry);
    if (probe->kind == PROBE_OF_CALL)
        enter(follower, &hit, entry);
    else if (probe->kind == PROBE_OF_LINE)
        run_line(follower, &hit, entry);
    else
        leave(follower, &hit, entry.frame);
}

static int compare_turns(const void *a, const void *b)
{
    return COMPARE(((const struct waiting_hit *)a)->probe->turn,
                   ((const struct waiting_hit *)b)->probe->turn);
}

/* The hits come from one trap, so they all get the first hit's time and the same cost. */
static int follow_waiting(void *thread, void *array, void *follower)
{
    GArray *hits = array;
    uint64_t time = g_array_index(hits, struct waiting_hit, 0).event.origin.time, cost = 0;

    FOR_EACH (struct waiting_hit, hit, hits)
        cost = MAX(cost, hit->event.origin.probe_cost);
    g_array_sort(hits, compare_turns);
    FOR_EACH (struct waiting_hit, hit, hits) {
        hit->event.origin.probe_cost = cost;
        hit->event.origin.time = time;
        follow(follower, hit->probe, &hit->event);
        event_clear(&hit->event);
    }
    return true;
}

static void stop_waiting(struct line_follower *follower, const struct origin *origin)
{
    GArray *hits = g_hash_table_lookup(follower->waiting, KEY(origin_thread_key(origin)));

    if (hits && follow_waiting(NULL, hits, follower))
        g_hash_table_remove(follower->waiting, KEY(origin_thread_key(origin)));
}

/* The probes at one address are adjacent in the plan, sorted by `turn`. */
static const struct line_probe *first_at_address(const struct line_probe *probe)
{
    return probe - probe->turn;
}

static bool is_waiting_for(const GArray *hits, const struct line_probe *probe)
{
    FOR_EACH (const struct waiting_hit, hit, hits) {
        if (hit->probe == probe || first_at_address(hit->probe) != first_at_address(probe))
            return false;
    }
    return true;
}

static void take_hit(struct line_follower *follower, const struct line_probe *probe,
                     const struct event *event)
{
    void *thread = KEY(origin_thread_key(&event->origin));
    GArray *hits = g_hash_table_lookup(follower->waiting, thread);

    if (follower->waits)
        wait_follower_note_running(follower->waits, &event->origin);
    if (hits && !is_waiting_for(hits, probe)) {
        stop_waiting(follower, &event->origin);
        hits = NULL;
    }
    if (probe->turns == 1)
        return follow(follower, probe, event);
    if (!hits) {
        hits = ARRAY_OF(struct waiting_hit);
        g_hash_table_insert(follower->waiting, thread, hits);
    }
    struct waiting_hit hit = {.probe = probe, .event = event_copy(event)};
    if (g_array_append_val(hits, hit)->len == probe->turns)
        stop_waiting(follower, &event->origin);
}

static void abandon_calls(struct line_follower *follower)
{
    g_hash_table_foreach_remove(follower->waiting, follow_waiting, follower);
    call_follower_abandon(follower->calls, NULL);
}

static void end_calls(void *state, const struct origin *origin)
{
    struct line_follower *follower = state;

    stop_waiting(follower, origin);
    call_follower_unwind(follower->calls, origin, UINT64_MAX);
}

static bool is_in_call(void *state, const struct origin *origin)
{
    return call_follower_innermost(((struct line_follower *)state)->calls, origin);
}

static void log_wait(void *state, const struct event *stretch)
{
    const struct followed_call *call =
        call_follower_innermost(((struct line_follower *)state)->calls, &stretch->origin);

    if (call)
        line_log_add_wait(call->logged, stretch);
}

static void note_task_change(void *state, const struct task_note *note)
{
    const struct line_follower *follower = state;

    if (follower->waits)
        wait_follower_note_task(follower->waits, note);
}

/* Without these, a line that throws would get all the time until the thread's next hit. */
static void add_landings(struct line_follower *follower, struct recorder *recorder,
                         const struct site *start)
{
    const GArray *sites = unwinding_sites_new(start, follower->recording->stream->arena);

    FOR_EACH (const struct site, site, sites)
        recorder_add_site(
            recorder, site,
            &(struct subscription){.tag = follower, .ignores_inside = true, .only_serves = true});
}

static void take_landing(struct line_follower *follower, const struct event *hit)
{
    const struct datum *top = &hit->fields[UNWINDING_STACK_POINTER];
    struct origin origin = hit->origin;

    origin.goroutine = hit->fields[UNWINDING_GOROUTINE].number;
    stop_waiting(follower, &origin);
    follower->sees_unwinding = true;
    call_follower_unwind(follower->calls, &origin, MAX(top->number, top->number + 1));
    follower->sees_unwinding = false;
}

static bool follow_waits(struct line_follower *follower, struct recorder *recorder,
                         const struct line_plan *plan, GError **error)
{
    struct recording *recording = follower->recording;
    struct wait_options options = {
        .follower = "--times",
        .observer = {.is_followed = is_in_call, .stretch = log_wait, .state = follower}};

    const struct site *start = &g_array_index(plan->probes, struct line_probe, 0).site;

    if (capture_of_goroutine(start).expr)
        options.go_program = site_home(start);
    follower->waits = wait_follower_new(recording, recorder, &options, error);
    if (follower->waits)
        add_landings(follower, recorder, start);
    return follower->waits;
}

static bool take_event(void *state, const struct event *event)
{
    struct line_follower *follower = state;
    const struct extra_probes *extra = follower->request->extra;
    uint64_t most_calls = follower->request->most_calls;

    if (follower->waits && wait_follower_take(follower->waits, event))
        return true;
    if (event->kind == EVENT_HIT && extra && tag_of_hit(event) == extra) {
        extra->hit(extra->state, event);
    } else if (event->kind == EVENT_HIT && tag_of_hit(event) == follower) {
        take_landing(follower, event);
    } else if (event->kind == EVENT_HIT) {
        take_hit(follower, tag_of_hit(event), event);
    } else if (event->kind == EVENT_TASK_ENDED && !ends_only_by_return(follower, &event->origin)) {
        stop_waiting(follower, &event->origin);
        follower->sees_unwinding = true;
        call_follower_end_task(follower->calls, &event->origin);
        follower->sees_unwinding = false;
    } else if (event_is_about_recording(event)) {
        line_log_pass_on(follower->log, event);
    }
    if (event->kind == EVENT_GAP)
        abandon_calls(follower);
    return !follower->recording->sink->is_closed &&
           (!most_calls || line_log_finished_calls(follower->log) < most_calls);
}

static struct line_plan *plan_lines(struct recording *recording, struct line_plan_request request,
                                    GError **error)
{
    g_autoptr(GError) cause = NULL;
    unsigned earlier = recording->diagnostics->list->len;

    request.plan.diagnostics = recording->diagnostics;
    request.plan.capabilities = &recording->engine->capabilities;
    struct line_plan *plan = line_plan_new(recording->targets, &request, &cause);
    if (plan)
        return ADOPT(recording->stream->arena, plan, line_plan_free);
    if (recording_change_engine(recording, cause)) {
        diagnostics_truncate(recording->diagnostics, earlier);
        return plan_lines(recording, request, error);
    }
    error_pass(error, &cause);
    return NULL;
}

static void subscribe(struct recorder *recorder, const struct line_plan *plan,
                      const struct line_probe *probe)
{
    bool decides = probe->kind == PROBE_OF_CALL && plan->verdict_time == VERDICT_AT_CALL;
    const struct site *site = &probe->site;

    if (records_caller(probe)) {
        struct site *entry = arena_copy(plan->arena, site, sizeof(*site));
        entry->captures = ADOPT(plan->arena, g_array_copy(site->captures), g_array_unref);
        append_caller_captures(entry->captures, entry);
        site = entry;
    }
    if (decides || (probe->kind == PROBE_OF_RETURN && !probe->copy->is_inlined))
        recorder_add_site(recorder, site, &(struct subscription){.tag = probe});
    else
        recorder_add_one_of_many(recorder, site, &(struct subscription){.tag = probe});
}

bool record_lines(struct recording *recording, const struct lines_request *request, GError **error)
{
    const struct line_plan *plan = plan_lines(recording, request->plan, error);
    g_autoptr(GHashTable) sites = plan ? add_sites_of_line_plan(recording->stream, plan) : NULL;
    g_autoptr(LineLog) log =
        plan ? line_log_new(recording,
                            (struct line_log_options){.verdict_time = plan->verdict_time,
                                                      .sites = sites,
                                                      .is_timed = request->wants_times},
                            error)
             : NULL;
    if (!log)
        return false;

    struct recorder *recorder = recorder_new(recording, NULL);
    FOR_EACH (const struct line_probe, probe, plan->probes)
        subscribe(recorder, plan, probe);
    if (request->extra)
        request->extra->subscribe(request->extra->state, recorder, request->extra);

    g_autoptr(GHashTable) waiting =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    struct line_follower follower = {
        .recording = recording, .request = request, .log = log, .sites = sites, .waiting = waiting};
    g_autoptr(CallFollower) calls = call_follower_new(
        sizeof(struct followed_call),
        (struct call_observer){.arrival = arrival_of, .ended = log_ending, .state = &follower});

    follower.calls = calls;
    if (request->wants_times && !follow_waits(&follower, recorder, plan, error))
        return false;
    bool has_run =
        recorder_run(recorder, &(struct event_sink){.take = take_event, .state = &follower},
                     &(struct run_options){.reports_tasks = true,
                                           .task_changed = note_task_change,
                                           .calls_ended = end_calls,
                                           .state = &follower},
                     error);
    if (follower.waits)
        wait_follower_finish(follower.waits);
    abandon_calls(&follower);
    recording->result.has_condition = request->plan.plan.options.condition;
    recording->result.has_optimized_code = plan->has_optimized_code;
    if (follower.undecided)
        recording_account(&recording->result, 0)->counts.undecided += follower.undecided;
    return has_run;
}
