#include "analyze/query.h"

#include "recorded_expression.h"
#include "stream/held_calls.h"

/* A subject is what an expression is evaluated on: a hit, or a whole call. */
struct queried_call {
    struct held_call held;
    uint64_t subject; /* its number among the subjects */
    bool is_kept;
    unsigned kept_depth; /* how many kept calls there are, from the outermost to this one */
};

struct query {
    const struct event_stream *stream;
    struct query_request request;
    struct recorded_expression *where; /* or NULL */
    GPtrArray *extras;                 /* struct recorded_expression: the keys, then the amount */
    struct span_table *calls;
    GArray *fields; /* struct datum: a buffer for one event's */
    uint64_t subjects;

    /* The survey finds these. */
    GArray *chosen; /* uint8_t: a bit for each subject */
    uint64_t accepted, rejected, undecided;
    GPtrArray *unfiltered; /* the names of the events that lack a field that --where names */

    struct event_sink *next;
};

struct query *query_new(const struct event_stream *stream, const struct query_request *request,
                        GError **error)
{
    struct arena *arena = stream->arena;
    struct query *query = arena_allocate(arena, sizeof(*query));

    *query = (struct query){
        .stream = stream,
        .request = *request,
        .where = request->where ? recorded_condition_new(arena, request->where, error) : NULL,
        .extras = arena_pointer_array(arena),
        .calls = held_calls_new(
            arena, (struct span_table_options){.span_size = sizeof(struct queried_call)}),
        .fields = arena_array(arena, sizeof(struct datum)),
        .chosen = arena_array(arena, sizeof(uint8_t)),
        .unfiltered = arena_pointer_array(arena)};
    FOR_EACH_POINTER (const struct argument, key, request->keys)
        g_ptr_array_add(query->extras, recorded_argument_new(arena, key));
    if (request->amount)
        g_ptr_array_add(query->extras, recorded_argument_new(arena, request->amount));
    return request->where && !query->where ? NULL : query;
}

bool query_needs_survey(const struct query *query)
{
    return query->where || query->extras->len;
}

static bool is_subject(const struct event *event)
{
    return event->kind == EVENT_HIT && !event->is_rejected && event->site->role != SITE_FREE &&
           event->site->role != SITE_VERDICT;
}

/* A whole call is a hit at its end, with its parameters, $retval and $duration. `end` may be NULL.
 */
static struct event hit_of_call(struct query *query, const struct queried_call *call,
                                const struct event *end)
{
    struct event hit = call->held.event;
    bool has_ended = end && end->ending != ENDING_UNFINISHED;
    struct datum result = end && end->result ? *end->result : (struct datum){.kind = DATUM_NULL};
    struct datum duration = datum_of_unsigned("$duration", has_ended ? end->duration : 0);

    result.name = "$retval";
    duration.kind = has_ended ? duration.kind : DATUM_NULL;
    g_array_append_vals(g_array_set_size(query->fields, 0), hit.fields, hit.field_count);
    g_array_append_val(query->fields, duration);
    if (!has_ended || end->result)
        g_array_append_val(query->fields, result);
    hit.kind = EVENT_HIT;
    hit.origin = end ? end->origin : hit.origin;
    hit.fields = (const void *)query->fields->data;
    hit.field_count = query->fields->len;
    return hit;
}

typedef void call_handler(struct query *query, const struct queried_call *call,
                          const struct event *end);

/* Numbers and holds each call, and gives it to the handler when it or the stream ends. */
static void follow_calls(struct query *query, const struct event *event, call_handler *handle)
{
    struct queried_call *call =
        event->kind == EVENT_RETURN ? held_calls_innermost(query->calls, event) : NULL;

    if (event->kind == EVENT_CALL) {
        struct queried_call *opened = held_calls_open(query->calls, event);
        opened->subject = query->subjects++;
    } else if (call) {
        handle(query, call, event);
        span_close(query->calls, call);
    } else if (event->kind == EVENT_END) {
        g_autoptr(GPtrArray) threads = span_owners(query->calls, NULL, NULL);
        FOR_EACH_POINTER (const struct span_owner, thread, threads) {
            FOR_EACH_SPAN (const struct queried_call, open, thread)
                handle(query, open, NULL);
        }
        span_close_all(query->calls);
        query->subjects = 0;
    }
}

static void choose(struct query *query, uint64_t subject)
{
    if (subject / CHAR_BIT >= query->chosen->len)
        g_array_set_size(query->chosen, subject / CHAR_BIT + 1);
    g_array_index(query->chosen, uint8_t, subject / CHAR_BIT) |= 1U << subject % CHAR_BIT;
}

static bool is_chosen(const struct query *query, uint64_t subject)
{
    return !query->where ||
           (subject / CHAR_BIT < query->chosen->len &&
            g_array_index(query->chosen, uint8_t, subject / CHAR_BIT) >> subject % CHAR_BIT & 1);
}

/* As in a live run, a probe that lacks a field is not filtered. A function's calls do not match. */
static void survey_subject(struct query *query, const struct event *hit, uint64_t subject)
{
    struct datum value;

    FOR_EACH_POINTER (struct recorded_expression, extra, query->extras)
        recorded_expression_evaluate(extra, hit, &value);
    if (!query->where)
        return;
    bool fits = recorded_expression_evaluate(query->where, hit, &value);
    bool is_unfiltered = !fits && hit->site->role != SITE_FUNCTION;
    bool is_accepted = is_unfiltered || (value.kind != DATUM_NULL && value.number);

    if (is_unfiltered && !g_ptr_array_find(query->unfiltered, hit->site->name, NULL))
        g_ptr_array_add(query->unfiltered, (void *)hit->site->name);
    if (is_accepted)
        choose(query, subject);
    query->accepted += is_accepted;
    query->undecided += fits && value.kind == DATUM_NULL;
    query->rejected += !is_accepted && (!fits || value.kind != DATUM_NULL);
}

static void survey_call(struct query *query, const struct queried_call *call,
                        const struct event *end)
{
    struct event hit = hit_of_call(query, call, end);
    survey_subject(query, &hit, call->subject);
}

static bool take_in_survey(void *state, const struct event *event)
{
    struct query *query = state;

    if (is_subject(event))
        survey_subject(query, event, query->subjects++);
    follow_calls(query, event, survey_call);
    return true;
}

struct event_sink *query_survey(struct query *query)
{
    return sink_new(query->stream->arena, take_in_survey, query);
}

bool query_check(const struct query *query, struct diagnostics *diagnostics, GError **error)
{
    if (query->where && !recorded_expression_check(query->where, error))
        return false;
    FOR_EACH_POINTER (const struct recorded_expression, extra, query->extras) {
        if (!recorded_expression_check(extra, error))
            return false;
    }
    FOR_EACH_POINTER (const char, name, query->unfiltered)
        diagnostics_warn(diagnostics, WARNING_EXTRA_HITS, NULL,
                         "%s lacks a field that --where names, so it is not filtered.", name);
    if (query->undecided)
        diagnostics_warn(
            diagnostics, WARNING_MISSED_HITS, NULL,
            "--where could not be evaluated for %" PRIu64 " of the events or calls, which are "
            "left out: a value was unreadable or cut, a call had not returned, or a divisor was 0.",
            query->undecided);
    g_autofree char *note = g_strdup_printf(
        "there are no events, because --where rejected all %" PRIu64 ".", query->rejected);
    if (query->rejected && !query->accepted)
        diagnostics_add(diagnostics, (struct diagnostic){.severity = SEVERITY_NOTE,
                                                         .code = WARNING_MISSED_HITS,
                                                         .message = note});
    return true;
}

static void send_to_table(struct query *query, struct event hit)
{
    g_autofree struct datum *extras = g_new(struct datum, query->extras->len);

    for (unsigned i = 0; i < query->extras->len; i++)
        recorded_expression_evaluate(query->extras->pdata[i], &hit, &extras[i]);
    hit.fields = extras;
    hit.field_count = query->extras->len;
    sink_take(query->next, &hit);
}

static void send_call_to_table(struct query *query, const struct queried_call *call,
                               const struct event *end)
{
    if (is_chosen(query, call->subject))
        send_to_table(query, hit_of_call(query, call, end));
}

static bool take_for_table(void *state, const struct event *event)
{
    struct query *query = state;

    if (is_subject(event) && is_chosen(query, query->subjects++))
        send_to_table(query, *event);
    follow_calls(query, event, send_call_to_table);
    if (event_is_about_recording(event))
        sink_take(query->next, event);
    return !query->next->is_closed;
}

static void send_if_kept(struct query *query, const struct queried_call *call,
                         const struct event *event)
{
    if (!event || !call || !call->is_kept)
        return;
    struct event shown = *event;

    shown.depth = call->kept_depth - 1;
    sink_take(query->next, &shown);
}

/* A tree shows a chosen call with all that it calls, while `lines` judges each call by itself. */
static void decide_call(const struct query *query, struct queried_call *call)
{
    const struct queried_call *caller = (const struct queried_call *)call->held.span.outer;
    enum command_kind command = query->stream->header.command;
    bool is_tree = command == COMMAND_CALLS || command == COMMAND_GRAPH;

    call->is_kept = is_chosen(query, call->subject) || (is_tree && caller && caller->is_kept);
    call->kept_depth = (caller ? caller->kept_depth : 0) + call->is_kept;
}

static bool take_for_events(void *state, const struct event *event)
{
    struct query *query = state;
    struct event shown = *event;

    follow_calls(query, event, send_if_kept);
    if (event->kind == EVENT_CALL)
        decide_call(query, held_calls_innermost(query->calls, event));
    if (event->kind == EVENT_CALL || event->kind == EVENT_LINE)
        send_if_kept(query, held_calls_innermost(query->calls, event), event);
    if (event->kind == EVENT_CALL || event->kind == EVENT_LINE || event->kind == EVENT_RETURN)
        return !query->next->is_closed;

    shown.is_rejected |= is_subject(event) && !is_chosen(query, query->subjects++);
    if (!shown.is_rejected || site_tracks_objects(event->site))
        sink_take(query->next, &shown);
    return !query->next->is_closed;
}

struct event_sink *query_filter(struct query *query, struct event_sink *next)
{
    query->next = next;
    if (query->request.wants_only_hits)
        return sink_new(query->stream->arena, take_for_table, query);
    return query->where ? sink_new(query->stream->arena, take_for_events, query) : next;
}
