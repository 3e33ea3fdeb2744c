/* Records the calls of a function, each with its lines in the order in which they ran. */
#pragma once

#include "record/recorder.h"
#include "resolve/line_plan.h"

/* Further probes in the same recording, whose hits are not lines. */
struct extra_probes {
    void (*subscribe)(void *state, struct recorder *recorder, const void *tag);
    void (*hit)(void *state, const struct event *hit);
    void *state;
};

struct lines_request {
    struct line_plan_request plan; /* Its capabilities and diagnostics are left unset. */
    uint64_t most_calls;           /* 0 for no limit */
    bool wants_times;
    const struct extra_probes *extra; /* or NULL */
};

/* The recording must be open. It changes its engine if only the other one can do what is asked. */
bool record_lines(struct recording *recording, const struct lines_request *request, GError **error);
