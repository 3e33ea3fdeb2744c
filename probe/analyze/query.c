#include "analyze/query.h"

#include "call_filter.h"
#include "whole_calls.h"

/* A subject is what an expression is evaluated on: a hit, or a whole call. */
struct query {
    const struct event_stream *stream;
    struct query_request request;
    struct recorded_expression *where; /* or NULL */
    GPtrArray *extras;                 /* struct recorded_expression: the keys, then the amount */
    struct whole_calls *calls;         /* A call's `number` is its number among the subjects. */
    uint64_t subjects;

    /* The survey finds these. */
    GArray *matches;       /* uint8_t: an enum match for each subject */
    GPtrArray *unfiltered; /* the names of the events that lack a field that --where names */

    struct match_counts counts;
    struct call_filter *filter;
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
        .matches = arena_array(arena, sizeof(uint8_t)),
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

static void set_match(struct query *query, uint64_t subject, enum match match)
{
    if (subject >= query->matches->len)
        g_array_set_size(query->matches, subject + 1);
    g_array_index(query->matches, uint8_t, subject) = match;
}

static enum match next_match(struct query *query)
{
    uint64_t subject = query->subjects++;

    if (!query->where)
        return MATCH_YES;
    return subject < query->matches->len ? g_array_index(query->matches, uint8_t, subject)
                                         : MATCH_UNDECIDED;
}

static void try_extras(const struct query *query, const struct event *hit)
{
    struct datum value;

    FOR_EACH_POINTER (struct recorded_expression, extra, query->extras)
        recorded_expression_evaluate(extra, hit, &value);
}

/* As in a live run, a probe that lacks a field is not filtered. */
static void survey_hit(struct query *query, const struct event *hit)
{
    try_extras(query, hit);
    if (!query->where)
        return;
    enum match match = match_of_hit(query->where, hit);

    if (match == MATCH_UNFIT && !g_ptr_array_find(query->unfiltered, hit->site->name, NULL))
        g_ptr_array_add(query->unfiltered, (void *)hit->site->name);
    set_match(query, query->subjects++, match == MATCH_UNFIT ? MATCH_YES : match);
}

static void survey_call(void *state, struct whole_call *call)
{
    struct query *query = state;

    call->number = query->subjects++;
    if (query->where)
        whole_call_test(query->calls, call, query->where, NULL);
}

static void survey_return(void *state, struct whole_call *call, const struct event *end)
{
    struct query *query = state;
    struct event hit = whole_call_as_hit(query->calls, call, end);

    try_extras(query, &hit);
    if (!query->where)
        return;
    whole_call_test(query->calls, call, query->where, end);
    set_match(query, call->number, call->match);
}

static bool take_in_survey(void *state, const struct event *event)
{
    struct query *query = state;

    if (is_subject(event))
        survey_hit(query, event);
    whole_calls_take(query->calls, event);
    return true;
}

struct event_sink *query_survey(struct query *query)
{
    struct arena *arena = query->stream->arena;

    query->calls = whole_calls_new(
        arena,
        (struct whole_call_observer){.began = survey_call, .ended = survey_return, .state = query});
    return sink_new(arena, take_in_survey, query);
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
    return true;
}

/* A call belongs to the period in which it ended. */
static void send_to_table(struct query *query, struct event hit, uint64_t end_time)
{
    if (event_is_open_span(&hit))
        return (void)sink_take(query->next, &hit);
    g_autofree struct datum *extras = g_new(struct datum, query->extras->len);

    for (unsigned i = 0; i < query->extras->len; i++)
        recorded_expression_evaluate(query->extras->pdata[i], &hit, &extras[i]);
    hit.origin.time = end_time;
    hit.fields = extras;
    hit.field_count = query->extras->len;
    sink_take(query->next, &hit);
}

/* Counts the next subject, and returns whether it is shown. */
static bool admit_subject(struct query *query)
{
    enum match match = next_match(query);

    query->counts.of[match]++;
    return match == MATCH_YES;
}

static void admit_call(void *query, struct whole_call *call)
{
    call->match = admit_subject(query) ? MATCH_YES : MATCH_NO;
}

static void send_call_to_table(void *state, struct whole_call *call, const struct event *end)
{
    struct query *query = state;

    if (call->match == MATCH_YES)
        send_to_table(query, whole_call_as_hit(query->calls, call, end), end->origin.time);
}

static void pass_on(struct query *query, const struct event *event)
{
    if (event->kind == EVENT_END)
        match_counts_explain(&query->counts, query->stream->messages);
    sink_take(query->next, event);
}

static bool take_for_table(void *state, const struct event *event)
{
    struct query *query = state;

    if (is_subject(event) && admit_subject(query))
        send_to_table(query, *event, event->origin.time);
    whole_calls_take(query->calls, event);
    if (event_is_about_recording(event))
        pass_on(query, event);
    return !query->next->is_closed;
}

static bool take_for_events(void *state, const struct event *event)
{
    struct query *query = state;
    struct event shown = *event;

    shown.is_rejected |= is_subject(event) && !admit_subject(query);
    if (event->kind == EVENT_CALL)
        call_filter_begin(query->filter, event, next_match(query));
    else if (event_continues_call(event))
        call_filter_continue(query->filter, event);
    else if (!shown.is_rejected || site_tracks_objects(event->site))
        pass_on(query, &shown);
    return !query->next->is_closed;
}

struct event_sink *query_filter(struct query *query, struct event_sink *next)
{
    struct arena *arena = query->stream->arena;
    struct whole_call_observer tabulator = {
        .began = admit_call, .ended = send_call_to_table, .state = query};

    query->next = next;
    query->subjects = 0;
    if (query->request.wants_only_hits) {
        query->calls = whole_calls_new(arena, tabulator);
        return sink_new(arena, take_for_table, query);
    }
    query->filter = call_filter_new(
        query->stream, (struct call_filter_options){.counts = &query->counts, .next = next});
    return query->where ? sink_new(arena, take_for_events, query) : next;
}
