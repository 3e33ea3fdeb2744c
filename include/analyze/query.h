/*
 * Applies the expressions of `report` to a saved stream.
 *
 * It takes two passes. The survey checks that the expressions fit the recorded fields, and decides
 * --where for each call, which may depend on how the call ends. The filter then passes on what was
 * chosen, so no event has to be held back.
 */
#pragma once

#include "spec/spec.h"
#include "stream/event_stream.h"

struct query_request {
    const char *where;             /* or NULL */
    const GPtrArray *keys;         /* struct argument */
    const struct argument *amount; /* or NULL */
    /* For a table: each call becomes a hit at its end, and the keys and the amount are appended. */
    bool wants_only_hits;
};

/* The query lasts as long as the stream. */
struct query *query_new(const struct event_stream *stream, const struct query_request *request,
                        GError **error);
bool query_needs_survey(const struct query *query);
struct event_sink *query_survey(struct query *query);
/* After the survey: fails if an expression fits no event, and warns of unfiltered probes. */
bool query_check(const struct query *query, struct diagnostics *diagnostics, GError **error);
struct event_sink *query_filter(struct query *query, struct event_sink *next);
