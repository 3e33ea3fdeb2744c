/* Records a program's calls, from the hits at their entries and exits. */
#include "record/flows.h"

#include "../session/workload_programs.h"
#include "call_probes.h"
#include "resolve/code_frames.h"

/* A call that was assumed to be unwound, and whose frame no other call has used since. */
struct unwound_call {
    struct open_span span;
    const void *function;
};

struct program_calls {
    struct recording *recording;
    struct call_follower *follower;
    GHashTable *sites; /* by struct traced_function */
    GArray *fields;    /* struct datum: a buffer for one call's */
    /* An exit of one of these calls shows that its thread had only changed stacks. */
    struct span_table *unwound;
    /* These two describe the exit that is being handled. */
    const struct traced_function *exiting;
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

/* The functions that reached the exiting one by tail calls return with it, each in its own type. */
static struct datum result_of(const struct program_calls *calls, const struct capture *result)
{
    if (result->expr)
        return datum_of_capture(result, calls->exit_fields[CALL_RESULT].number);
    if (result->shape && shape_equal(result->shape, calls->exiting->result.shape))
        return calls->exit_fields[CALL_WHOLE_RESULT];
    if (result->shape && result->shape->kind == SHAPE_NUMBER &&
        !expr_contains(result->shape->expr, EXPR_VECTOR))
        return datum_of_bits(result->shape->form, calls->exit_fields[CALL_RESULT].number);
    return (struct datum){.kind = DATUM_NULL};
}

static struct span_id frame_id(const struct origin *origin, uint64_t frame)
{
    return (struct span_id){.owner = origin_thread_key(origin), .key = frame};
}

static void send_return(void *state, struct open_call *call, struct event *event)
{
    const struct program_calls *calls = state;
    const struct traced_function *function = call->span.kind;
    struct datum result = {.kind = DATUM_NULL};

    if (event->ending == ENDING_RETURNED)
        result = result_of(calls, &function->result);
    if (event->ending == ENDING_UNWOUND) {
        struct span_id id = frame_id(&event->origin, call->span.key);
        struct unwound_call *unwound =
            span_find(calls->unwound, id) ?: span_open(calls->unwound, id);
        unwound->function = function;
    }
    event->result = function->has_result ? &result : NULL;
    sink_take(calls->recording->sink, event);
}

/* Sites are added as they are needed, since most of a large program's functions are never called.
 */
static const struct event_site *site_of(struct program_calls *calls,
                                        const struct traced_function *function)
{
    const struct event_site *known = g_hash_table_lookup(calls->sites, function);
    if (known)
        return known;

    struct event_site site = {
        .role = SITE_FUNCTION, .name = function->name, .function = function->name};
    if (calls->recording->wants_all_details) {
        g_autoptr(GArray) frames =
            code_frames_at(function->start.target->image, function->start.address);
        const struct code_frame *outermost =
            &g_array_index(frames, struct code_frame, frames->len - 1);
        site.file = outermost->file;
        site.line = outermost->line;
    }
    known = event_stream_add_site(calls->recording->stream, site);
    g_hash_table_insert(calls->sites, (void *)function, (void *)known);
    return known;
}

/* The event's fields move to the buffer. */
static void name_condition_fields(struct event *call, const GArray *parts, GArray *buffer)
{
    g_array_append_vals(g_array_set_size(buffer, 0), call->fields, call->field_count);
    for (unsigned i = 0; i < parts->len; i++)
        g_array_index(buffer, struct datum, buffer->len - parts->len + i).name =
            g_array_index(parts, struct capture, i).name;
    call->fields = (const void *)buffer->data;
    call->condition_field_count = parts->len;
}

static void enter(struct program_calls *calls, const struct traced_function *function,
                  const struct event *hit)
{
    unsigned parameters = hit->field_count - ENTRY_FIELDS;
    const struct datum *fields = hit->fields + parameters;
    struct call_entry entry = {
        .function = function, .site = site_of(calls, function), .frame = fields[CALL_FRAME].number};

    read_caller_fields(fields + EXIT_FIELDS, &function->start, &entry);
    const struct open_call *call = call_follower_enter(calls->follower, &hit->origin, entry);
    if (!call)
        return;
    struct unwound_call *earlier = span_find(calls->unwound, frame_id(&hit->origin, entry.frame));
    if (earlier)
        span_close(calls->unwound, earlier);

    struct event event = event_of_call(call, &hit->origin);
    event.fields = hit->fields;
    event.field_count = parameters;
    if (function->condition_parts)
        name_condition_fields(&event, function->condition_parts, calls->fields);
    sink_take(calls->recording->sink, &event);
}

static void leave(struct program_calls *calls, const struct call_probe *probe,
                  const struct event *hit)
{
    const struct datum *fields =
        hit->fields + hit->field_count - (probe->is_entry ? ENTRY_FIELDS : EXIT_FIELDS);
    uint64_t frame = fields[CALL_FRAME].number;
    const struct open_call *call =
        call_follower_find(calls->follower, &hit->origin, probe->function, frame);

    /* An unknown call began before the recording or the fork, or is a fragment called directly. */
    if (!call) {
        const struct unwound_call *unwound =
            span_find(calls->unwound, frame_id(&hit->origin, frame));
        calls->recording->result.resumed_calls += unwound && unwound->function == probe->function;
        return;
    }
    /* If the call has jumped to a traced function, that one's probe ends them both. */
    if (probe->exit->followed_into && call->span.inner && call->span.inner->key == frame)
        return;
    calls->exiting = probe->function;
    calls->exit_fields = fields;
    call_follower_leave(calls->follower, &hit->origin, call,
                        probe->exit->is_tail_call ? ENDING_TAIL_CALL : ENDING_RETURNED);
}

static void take_hit(struct program_calls *calls, const struct event *hit)
{
    const struct call_probe *probe = tag_of_hit(hit);

    if (probe->is_entry)
        enter(calls, probe->function, hit);
    if (probe->exit)
        leave(calls, probe, hit);
    /* Nothing reports the end of a goroutine, and there may be millions. */
    if (hit->origin.goroutine && !call_follower_innermost(calls->follower, &hit->origin))
        span_close_owner(calls->unwound, origin_thread_key(&hit->origin));
}

static void end_calls(void *state, const struct origin *origin)
{
    call_follower_unwind(((struct program_calls *)state)->follower, origin, UINT64_MAX);
}

static bool take_event(void *state, const struct event *event)
{
    struct program_calls *calls = state;

    if (event->kind == EVENT_HIT) {
        take_hit(calls, event);
    } else if (event->kind == EVENT_TASK_ENDED) {
        call_follower_end_task(calls->follower, &event->origin);
        span_close_owner(calls->unwound, origin_thread_key(&event->origin));
    } else if (event->kind == EVENT_THROTTLED) {
        call_follower_abandon(calls->follower, event->throttling->names);
    }
    if (event_is_about_recording(event))
        sink_take(calls->recording->sink, event);
    return !calls->recording->sink->is_closed;
}

static GPtrArray *plan_calls(struct recording *recording, const struct calls_request *request,
                             GError **error)
{
    g_autoptr(GPtrArray) targets = recording_programs(recording, request->libraries, error);
    if (!targets)
        return NULL;
    struct call_plan_request wanted = {.targets = targets,
                                       .patterns = request->patterns,
                                       .condition = request->condition,
                                       .only_times = request->only_times,
                                       .inside = recording->inside,
                                       .inside_functions = recording->inside_functions,
                                       .capabilities = &recording->engine->capabilities,
                                       .diagnostics = recording->diagnostics};
    unsigned earlier = recording->diagnostics->list->len;
    g_autoptr(GError) cause = NULL;
    GPtrArray *functions = call_plan_new(&wanted, &cause);

    if (error_is(cause, ERROR_NEEDS_BPF) && recording_change_engine(recording, cause)) {
        diagnostics_truncate(recording->diagnostics, earlier);
        return plan_calls(recording, request, error);
    }
    if (cause)
        error_pass(error, &cause);
    return functions;
}

bool record_calls(struct recording *recording, const struct calls_request *request, GError **error)
{
    GPtrArray *functions = plan_calls(recording, request, error);
    if (!functions)
        return false;
    ADOPT(recording->stream->arena, functions, g_ptr_array_unref);
    struct recorder *recorder = recorder_new(recording, NULL);
    FOR_EACH_POINTER (struct traced_function, function, functions)
        call_probes_add(recorder, function);

    g_autoptr(GHashTable) sites = g_hash_table_new(NULL, NULL);
    g_autoptr(SpanTable) unwound = span_table_new(
        (struct span_table_options){.span_size = sizeof(struct unwound_call), .is_indexed = true});
    struct program_calls calls = {.recording = recording,
                                  .sites = sites,
                                  .fields =
                                      arena_array(recording->stream->arena, sizeof(struct datum)),
                                  .unwound = unwound};
    g_autoptr(CallFollower) follower = call_follower_new(
        sizeof(struct open_call),
        (struct call_observer){.arrival = arrival_of, .ended = send_return, .state = &calls});

    calls.follower = follower;
    return recorder_run(recorder, &(struct event_sink){.take = take_event, .state = &calls},
                        &(struct run_options){.can_do_without_some = true,
                                              .reports_tasks = true,
                                              .calls_ended = end_calls,
                                              .state = &calls},
                        error);
}
