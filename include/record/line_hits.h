/* The calls of a function, each with the probes on its lines in the order in which they ran. */
#pragma once

#include "record/call_sink.h"
#include "record/recording.h"
#include "resolve/line_plan.h"

/* The lines at whose beginnings a variable was seen with its old value and with its new one. */
struct line_pair {
    unsigned from, to;
};

/* It is valid only during the call that delivers it. */
struct line_hit {
    const struct line_probe *probe;
    struct origin origin;
    const struct datum *values;
    unsigned value_count;
    bool meets_condition; /* if that is decided here */
};

struct recorder;

/* Further probes in the same recording, whose events are not lines. */
struct extra_probes {
    void (*subscribe)(void *state, struct recorder *recorder, const void *tag);
    void (*hit)(void *state, const struct event *event);
    void *state;
};

/* A `call` is whatever `called` has returned, and lasts until `ended`. */
struct line_sink {
    /* `outer` is NULL, or its thread's innermost call. A hit on a line means that the entry was not
     * seen. */
    void *(*called)(void *state, void *outer, const struct line_hit *hit);
    void (*ran)(void *state, void *call, const struct line_hit *hit);
    /* `hit` is NULL unless an exit was seen. */
    void (*ended)(void *state, void *call, const struct line_hit *hit, enum call_ending ending);
    /* Every open call is about to end, as events are missing. */
    void (*broken)(void *state);
    void (*lost)(void *state, uint64_t count);
    bool (*pause)(void *state);
    bool (*is_full)(void *state);
    void *state;
    const struct extra_probes *extra; /* or NULL */
};

/* With whichever of the open recording's engines can do it; the request's capabilities are unset.
 */
struct line_plan *recording_plan_lines(struct recording *recording,
                                       struct line_plan_request request, GError **error);
/* It ends every call before it returns. */
bool record_lines(struct recording *recording, const struct line_plan *plan,
                  const struct line_sink *sink, GError **error);
