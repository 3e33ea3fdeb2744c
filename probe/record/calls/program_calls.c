/* A program's calls, from the hits at their entries and exits. */
#include "record/flows.h"

#include "../session/workload_programs.h"
#include "binary/arch.h"
#include "call_probes.h"
#include "pairing.h"

/* A thread or a goroutine that has open calls. */
struct strand {
    struct pairing *pairing;
    struct origin origin; /* of its latest event; its `comm` has not lasted */
    char comm[16];
};

struct follower {
    const struct call_sink *sink;
    struct recording_result *result;
    GHashTable *strands; /* struct strand, by origin_stack_key() */
    /* Of the event in hand: */
    const struct origin *origin;
    const struct traced_function *leaver; /* whose exit it is */
    const struct datum *exit_fields;
};

static enum arrival arrival_of(const void *open_function, const void *new_function)
{
    const struct traced_function *from = open_function, *to = new_function;
    if (from == to && to->loops_to_start)
        return ARRIVAL_BY_LOOP;
    if (g_ptr_array_find(from->tail_callees, to, NULL))
        return ARRIVAL_BY_TAIL_CALL;
    return from->jumps_indirectly && from != to ? ARRIVAL_BY_TAIL_CALL : ARRIVAL_BY_CALL;
}

/* Those that reached the leaver by tail calls return with it, each in its own type. */
static struct datum result_of(const struct follower *follower, const struct capture *result)
{
    if (result->expr)
        return datum_of_capture(result, follower->exit_fields[CALL_RESULT].number);
    if (result->shape && shape_equal(result->shape, follower->leaver->result.shape))
        return follower->exit_fields[CALL_WHOLE_RESULT];
    if (result->shape && result->shape->kind == SHAPE_NUMBER)
        return datum_of_bits(result->shape->form, follower->exit_fields[CALL_RESULT].number);
    return (struct datum){.kind = DATUM_NULL};
}

static void tell_ending(void *state, const struct open_call *call, enum call_ending ending)
{
    const struct follower *follower = state;
    const struct traced_function *function = call->function;
    struct datum value = {.kind = DATUM_NULL};

    if (ending == ENDING_RETURNED)
        value = result_of(follower, &function->result);
    follower->sink->ended(follower->sink->state, follower->origin,
                          function->has_result ? &value : NULL, ending);
}

static struct pairing_observer observer_at(struct follower *follower, const struct origin *origin)
{
    follower->origin = origin;
    return (struct pairing_observer){
        .arrival = arrival_of, .ended = tell_ending, .state = follower};
}

static void enter(struct follower *follower, struct pairing *pairing, const struct event *event)
{
    const struct traced_function *function = ((const struct call_probe *)event->tag)->function;
    unsigned parameters = event->field_count - ENTRY_FIELDS;
    const struct datum *fields = event->fields + parameters;
    struct open_call call = {.function = function,
                             .frame = fields[CALL_FRAME].number,
                             .return_address = fields[CALL_RETURN_ADDRESS].number};
    bool is_handler = fields[CALL_CODE_AT_RETURN_ADDRESS].number ==
                      binary_arch(function->start.target->image->binary)->signal_return_code;
    struct pairing_observer observer = observer_at(follower, &event->origin);

    if (pairing_enter(pairing, call, is_handler ? ON_HANDLER_STACK : ON_SAME_STACK, &observer))
        follower->sink->called(follower->sink->state, &event->origin, function->name, event->fields,
                               parameters);
}

static void leave(struct follower *follower, struct pairing *pairing, const struct event *event)
{
    const struct call_probe *probe = event->tag;
    const struct datum *fields =
        event->fields + event->field_count - (probe->is_entry ? ENTRY_FIELDS : EXIT_FIELDS);
    const struct open_call *call =
        pairing_find(pairing, probe->function, fields[CALL_FRAME].number);
    struct pairing_observer observer = observer_at(follower, &event->origin);

    /* A call made before the recording or the fork, or a fragment that was called on its own. */
    if (!call) {
        follower->result->resumed_calls +=
            pairing_took_for_unwound(pairing, probe->function, fields[CALL_FRAME].number);
        return;
    }
    follower->leaver = probe->function;
    follower->exit_fields = fields;
    pairing_leave(pairing, call, probe->exit->is_tail_call ? ENDING_TAIL_CALL : ENDING_RETURNED,
                  &observer);
}

static void free_strand(void *strand)
{
    pairing_free(((struct strand *)strand)->pairing);
    g_free(strand);
}

static bool on_event(void *state, const struct event *event)
{
    struct follower *follower = state;
    const struct call_probe *probe = event->tag;
    void *key = origin_stack_key(&event->origin);
    struct strand *strand = g_hash_table_lookup(follower->strands, key);

    if (!strand) {
        strand = g_new(struct strand, 1);
        strand->pairing = pairing_new();
        g_hash_table_insert(follower->strands, key, strand);
    }
    strand->origin = event->origin;
    g_strlcpy(strand->comm, event->origin.comm, sizeof(strand->comm));
    if (probe->is_entry && follower->sink->is_full(follower->sink->state))
        return false;
    if (probe->is_entry)
        enter(follower, strand->pairing, event);
    if (probe->exit)
        leave(follower, strand->pairing, event);
    if (event->origin.goroutine && !strand->pairing->calls->len)
        g_hash_table_remove(follower->strands, key);
    return true;
}

static void end_strand(struct follower *follower, struct strand *strand, struct origin ending)
{
    ending.goroutine = strand->origin.goroutine;
    ending.has_goroutine_number = strand->origin.has_goroutine_number;
    struct pairing_observer observer = observer_at(follower, &ending);
    pairing_end_all(strand->pairing, &observer);
}

/* Goroutines outlive threads, and end with their process. */
static void on_task_ended(void *state, const struct origin *origin)
{
    struct follower *follower = state;
    struct strand *strand = g_hash_table_lookup(follower->strands, origin_stack_key(origin));
    GHashTableIter iterator;

    if (strand)
        end_strand(follower, strand, *origin);
    g_hash_table_remove(follower->strands, origin_stack_key(origin));
    g_hash_table_iter_init(&iterator, follower->strands);
    while (origin->tid == origin->pid &&
           g_hash_table_iter_next(&iterator, NULL, (void **)&strand)) {
        if (strand->origin.goroutine && strand->origin.pid == origin->pid) {
            end_strand(follower, strand, *origin);
            g_hash_table_iter_remove(&iterator);
        }
    }
}

/* No exit will be seen of a function whose probes are off, so its open calls end here. */
static void on_throttling(void *state, const struct throttling *throttling)
{
    struct follower *follower = state;
    g_autoptr(GHashTable) names = g_hash_table_new(NULL, NULL);
    GHashTableIter iterator;

    FOR_EACH_POINTER (char, name, throttling->names)
        g_hash_table_add(names, name);
    g_hash_table_iter_init(&iterator, follower->strands);
    for (struct strand *strand; g_hash_table_iter_next(&iterator, NULL, (void **)&strand);) {
        struct origin origin = strand->origin;
        struct pairing_observer observer = observer_at(follower, &origin);

        origin.comm = strand->comm;
        FOR_EACH (struct open_call, call, strand->pairing->calls) {
            if (g_hash_table_contains(names,
                                      ((const struct traced_function *)call->function)->name)) {
                pairing_abandon(strand->pairing, call, &observer);
                break;
            }
        }
    }
}

static void on_loss(void *follower, uint64_t count)
{
    const struct call_sink *sink = ((struct follower *)follower)->sink;
    sink->lost(sink->state, count);
}

static void on_break(void *follower)
{
    const struct call_sink *sink = ((struct follower *)follower)->sink;
    sink->broken(sink->state);
}

static bool on_pause(void *follower)
{
    const struct call_sink *sink = ((struct follower *)follower)->sink;
    return sink->pause(sink->state);
}

static GPtrArray *plan_calls(const struct recording *recording, const struct calls_request *request,
                             GError **error)
{
    g_autoptr(GPtrArray) targets = recording_programs(recording, request->libraries, error);
    if (!targets)
        return NULL;
    struct call_plan_request wanted = {.targets = targets,
                                       .patterns = request->patterns,
                                       .capabilities = &recording->engine->capabilities,
                                       .diagnostics = recording->diagnostics};
    return call_plan_new(&wanted, error);
}

bool record_calls(struct recording *recording, const struct calls_request *request,
                  const struct call_sink *sink, GError **error)
{
    g_autoptr(GPtrArray) functions = plan_calls(recording, request, error);
    if (!functions)
        return false;
    g_autoptr(Recorder) recorder = recorder_new(recording, NULL);
    FOR_EACH_POINTER (struct traced_function, function, functions)
        call_probes_add(recorder, function);
    g_autoptr(GHashTable) strands = g_hash_table_new_full(NULL, NULL, NULL, free_strand);
    struct follower follower = {.sink = sink, .result = &recording->result, .strands = strands};
    struct event_sink events = {.event = on_event,
                                .pause = on_pause,
                                .broken = on_break,
                                .lost = on_loss,
                                .throttled = on_throttling,
                                .can_do_without_some = true,
                                .task_ended = on_task_ended,
                                .state = &follower};
    return recorder_run(recorder, &events, error);
}
