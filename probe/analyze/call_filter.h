/*
 * Passes on the calls that --where has chosen. It must be given each call's match with the call's
 * first event. So `report` reads its file twice, and a live run holds events back.
 */
#pragma once

#include "matches.h"
#include "stream/event_stream.h"

struct call_filter_options {
    struct match_counts *counts; /* of the calls whose match has mattered */
    uint64_t most_calls;         /* how many calls may be chosen; 0 for no limit */
    struct event_sink *next;
};

/* The filter lasts as long as the stream, whose header must be complete. */
struct call_filter *call_filter_new(const struct event_stream *stream,
                                    struct call_filter_options options);
/*
 * Returns whether the call is shown. A pending call is left out like a rejected one, but it is not
 * counted.
 */
bool call_filter_begin(struct call_filter *filter, const struct event *call, enum match match);
/* Takes a line, a stretch or a return. */
void call_filter_continue(struct call_filter *filter, const struct event *event);
/* Whether the call's own match is of no use, because an enclosing call has decided for it. */
bool call_filter_is_decided(const struct call_filter *filter, const struct event *call);
/* Whether `most_calls` have been chosen, and have ended. */
bool call_filter_is_done(const struct call_filter *filter);
