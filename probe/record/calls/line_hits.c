#include "record/line_hits.h"

#include "pairing.h"
#include "record/recorder.h"

/* A hit that waits for the others at its address, which fire in no known order. */
struct waiting_hit {
    const struct line_probe *probe;
    struct origin origin;
    struct datum *fields; /* from data_copy() */
    unsigned field_count;
};

/* A thread or a goroutine. */
struct strand {
    const struct line_sink *sink;
    struct pairing *pairing;     /* each call's function is its struct followed_copy */
    GPtrArray *calls;            /* the sink's own, one for each of those */
    GArray *waiting;             /* struct waiting_hit */
    const struct line_hit *exit; /* while one is being taken */
    char comm[16];
};

struct follower {
    const struct line_sink *sink;
    uint64_t undecided;  /* calls for which --where could not be evaluated */
    GHashTable *strands; /* struct strand, by origin_stack_key() */
};

static void tell_ending(void *state, const struct open_call *call, enum call_ending ending)
{
    struct strand *strand = state;
    void *own = g_ptr_array_steal_index(strand->calls, strand->calls->len - 1);
    strand->sink->ended(strand->sink->state, own, ending == ENDING_UNWOUND ? NULL : strand->exit,
                        ending);
}

static enum arrival arrival_of(const void *open_function, const void *new_function)
{
    const struct followed_copy *copy = new_function;
    return open_function == copy && copy->loops_to_start ? ARRIVAL_BY_LOOP : ARRIVAL_BY_CALL;
}

static struct pairing_observer observer_of(struct strand *strand)
{
    return (struct pairing_observer){.arrival = arrival_of, .ended = tell_ending, .state = strand};
}

static void *innermost_call(const struct strand *strand)
{
    return strand->calls->len ? strand->calls->pdata[strand->calls->len - 1] : NULL;
}

/* An interrupt may run the function on another stack, and nothing in the kernel skips a return. */
static bool ends_only_by_return(const struct strand *strand)
{
    const GArray *calls = strand->pairing->calls;
    const struct followed_copy *copy =
        calls->len ? g_array_index(calls, struct open_call, calls->len - 1).function : NULL;
    return copy && copy->is_in_kernel && !copy->is_inlined;
}

static void enter(struct strand *strand, const struct line_hit *hit, uint64_t frame)
{
    struct pairing_observer observer = observer_of(strand);
    struct open_call call = {.function = hit->probe->copy, .frame = frame};

    if (pairing_enter(strand->pairing, call,
                      ends_only_by_return(strand) ? ON_HANDLER_STACK : ON_SAME_STACK, &observer))
        g_ptr_array_add(strand->calls,
                        strand->sink->called(strand->sink->state, innermost_call(strand), hit));
}

/* `frame` is 0 if it is not known. */
static void run_line(struct strand *strand, const struct line_hit *hit, uint64_t frame)
{
    const struct followed_copy *copy = hit->probe->copy;
    struct pairing_observer observer = observer_of(strand);

    if (copy && frame && pairing_find(strand->pairing, copy, frame))
        pairing_unwind(strand->pairing, frame, &observer);
    else if (copy && frame)
        enter(strand, hit, frame);
    if (innermost_call(strand))
        strand->sink->ran(strand->sink->state, innermost_call(strand), hit);
}

static void leave(struct strand *strand, const struct line_hit *hit, uint64_t frame)
{
    struct pairing_observer observer = observer_of(strand);
    const struct open_call *call = pairing_find(strand->pairing, hit->probe->copy, frame);
    bool is_tail_call = hit->probe->site.exit == EXIT_TAIL_CALL;

    strand->exit = hit;
    if (call)
        pairing_leave(strand->pairing, call, is_tail_call ? ENDING_TAIL_CALL : ENDING_RETURNED,
                      &observer);
    strand->exit = NULL;
}

static void take(struct strand *strand, const struct waiting_hit *waiting)
{
    unsigned count = waiting->field_count - TAIL_CAPTURES;
    const struct datum *tail = waiting->fields + count;
    uint64_t frame = tail[TAIL_FRAME].kind == DATUM_NULL ? 0 : tail[TAIL_FRAME].number;
    struct line_hit hit = {.probe = waiting->probe,
                           .origin = waiting->origin,
                           .values = waiting->fields,
                           .value_count = count,
                           .meets_condition =
                               tail[TAIL_VERDICT].kind != DATUM_NULL && tail[TAIL_VERDICT].number};

    hit.origin.comm = strand->comm;
    if (hit.probe->kind == PROBE_OF_CALL)
        enter(strand, &hit, frame);
    else if (hit.probe->kind == PROBE_OF_LINE)
        run_line(strand, &hit, frame);
    else
        leave(strand, &hit, frame);
}

static int compare_turns(const void *a, const void *b)
{
    return COMPARE(((const struct waiting_hit *)a)->probe->turn,
                   ((const struct waiting_hit *)b)->probe->turn);
}

/* They all get the time of the first, and one cost, as they stand for one trap. */
static void take_waiting(struct strand *strand)
{
    uint64_t time = strand->waiting->len
                        ? g_array_index(strand->waiting, struct waiting_hit, 0).origin.time
                        : 0;

    uint64_t cost = 0;

    FOR_EACH (struct waiting_hit, waiting, strand->waiting)
        cost = MAX(cost, waiting->origin.probe_cost);
    g_array_sort(strand->waiting, compare_turns);
    FOR_EACH (struct waiting_hit, waiting, strand->waiting) {
        waiting->origin.probe_cost = cost;
        waiting->origin.time = time;
        take(strand, waiting);
        g_rc_box_release(waiting->fields);
    }
    g_array_set_size(strand->waiting, 0);
}

static void end_strand(struct strand *strand, enum call_ending ending)
{
    take_waiting(strand);
    while (innermost_call(strand))
        tell_ending(strand, NULL, ending);
}

static void free_strand(void *data)
{
    struct strand *strand = data;
    end_strand(strand, ENDING_UNFINISHED);
    pairing_free(strand->pairing);
    g_ptr_array_unref(strand->calls);
    g_array_unref(strand->waiting);
    g_free(strand);
}

static struct strand *strand_of(struct follower *follower, const struct origin *origin)
{
    struct strand *strand = g_hash_table_lookup(follower->strands, origin_stack_key(origin));
    if (!strand) {
        strand = g_new(struct strand, 1);
        *strand = (struct strand){.sink = follower->sink,
                                  .pairing = pairing_new(),
                                  .calls = g_ptr_array_new(),
                                  .waiting = ARRAY_OF(struct waiting_hit)};
        g_hash_table_insert(follower->strands, origin_stack_key(origin), strand);
    }
    g_strlcpy(strand->comm, origin->comm, sizeof(strand->comm));
    return strand;
}

/* The probes at one address lie side by side in the plan. */
static bool share_address(const struct line_probe *a, const struct line_probe *b)
{
    return a - a->turn == b - b->turn;
}

static bool is_waiting_for(const struct strand *strand, const struct line_probe *probe)
{
    FOR_EACH (struct waiting_hit, waiting, strand->waiting) {
        if (waiting->probe == probe || !share_address(waiting->probe, probe))
            return false;
    }
    return true;
}

/* Only a probe at which --where decides reads a verdict. */
static bool is_undecided(const struct line_probe *probe, const struct event *event)
{
    unsigned index = event->field_count - TAIL_CAPTURES + TAIL_VERDICT;
    return g_array_index(probe->site.captures, struct capture, index).expr &&
           event->fields[index].kind == DATUM_NULL;
}

static bool on_event(void *state, const struct event *event)
{
    struct follower *follower = state;
    const struct extra_probes *extra = follower->sink->extra;
    if (extra && event->tag == extra) {
        extra->hit(extra->state, event);
        return true;
    }

    struct strand *strand = strand_of(follower, &event->origin);
    struct waiting_hit hit = {.probe = event->tag,
                              .origin = event->origin,
                              .fields = data_copy(event->fields, event->field_count),
                              .field_count = event->field_count};

    follower->undecided += is_undecided(hit.probe, event);
    if (!is_waiting_for(strand, hit.probe))
        take_waiting(strand);
    g_array_append_val(strand->waiting, hit);
    if (strand->waiting->len == hit.probe->turns)
        take_waiting(strand);
    if (event->origin.goroutine && !strand->calls->len && !strand->waiting->len)
        g_hash_table_remove(follower->strands, origin_stack_key(&event->origin));
    return !follower->sink->is_full(follower->sink->state);
}

static void on_task_ended(void *state, const struct origin *origin)
{
    struct follower *follower = state;
    struct strand *strand = g_hash_table_lookup(follower->strands, origin_stack_key(origin));
    /* The kernel's own calls go on past an exec. */
    if (!strand || ends_only_by_return(strand))
        return;
    end_strand(strand, ENDING_UNWOUND);
    g_hash_table_remove(follower->strands, origin_stack_key(origin));
}

static void on_break(void *state)
{
    struct follower *follower = state;
    follower->sink->broken(follower->sink->state);
    g_hash_table_remove_all(follower->strands);
}

static void on_loss(void *follower, uint64_t count)
{
    const struct line_sink *sink = ((struct follower *)follower)->sink;
    sink->lost(sink->state, count);
}

static bool on_pause(void *follower)
{
    const struct line_sink *sink = ((struct follower *)follower)->sink;
    return sink->pause(sink->state);
}

struct line_plan *recording_plan_lines(struct recording *recording,
                                       struct line_plan_request request, GError **error)
{
    g_autoptr(GError) cause = NULL;
    unsigned earlier = recording->diagnostics->list->len;

    request.plan.diagnostics = recording->diagnostics;
    request.plan.capabilities = &recording->engine->capabilities;
    struct line_plan *plan = line_plan_new(recording->targets, &request, &cause);
    if (!plan && recording_change_engine(recording, cause)) {
        diagnostics_truncate(recording->diagnostics, earlier);
        return recording_plan_lines(recording, request, error);
    }
    if (!plan)
        error_pass(error, &cause);
    return plan;
}

bool record_lines(struct recording *recording, const struct line_plan *plan,
                  const struct line_sink *sink, GError **error)
{
    g_autoptr(Recorder) recorder = recorder_new(recording, NULL);
    g_autoptr(GHashTable) strands = g_hash_table_new_full(NULL, NULL, NULL, free_strand);
    struct follower follower = {.sink = sink, .strands = strands};
    struct event_sink events = {.event = on_event,
                                .pause = on_pause,
                                .broken = on_break,
                                .lost = on_loss,
                                .task_ended = on_task_ended,
                                .state = &follower};

    FOR_EACH (struct line_probe, probe, plan->probes) {
        bool decides = probe->kind == PROBE_OF_CALL && plan->verdict_time == VERDICT_AT_CALL;
        if (decides || (probe->kind == PROBE_OF_RETURN && !probe->copy->is_inlined))
            recorder_add_site(recorder, &probe->site, &(struct subscription){.tag = probe});
        else
            recorder_add_one_of_many(recorder, &probe->site, probe);
    }
    if (sink->extra)
        sink->extra->subscribe(sink->extra->state, recorder, sink->extra);
    bool has_run = recorder_run(recorder, &events, error);
    if (follower.undecided)
        recording_account(&recording->result, 0)->counts.undecided += follower.undecided;
    return has_run;
}
