/* Where to probe a function to see each call of it, and every line that the call runs. */
#pragma once

#include "resolve/plan.h"

/* One line of the function's own text. */
struct listed_line {
    const char *function;
    const struct source_file *file;
    unsigned number;
    const char *text; /* NULL without the source */
    bool has_code;
    bool is_opening;  /* it runs whenever the function is entered, and has no probes of its own */
    bool has_refusal; /* some of its code takes no probe */

    /* For whoever records: */
    uint64_t count;
    bool shares_code; /* a probe of its has fired for what seemed to be another line */
};

/* One copy of the function, whose start is a call. */
struct followed_copy {
    const char *name; /* interned */
    bool is_inlined;  /* so it has no result, and its end may go unseen */
    bool is_in_kernel, has_result, loops_to_start;
    struct listed_line *listing; /* the function's own line, and those after it */
    unsigned listing_length;
};

enum line_probe_kind { PROBE_OF_CALL, PROBE_OF_LINE, PROBE_OF_RETURN };

/* Whether a return comes after the other probes at its address, or has happened before them. */
enum end_time { ENDS_AFTER_LINES, ENDS_ON_ARRIVAL };

/* How the debug information gives a line at an address. */
enum line_evidence {
    LINE_BY_ROW,    /* as that of the instruction */
    LINE_BY_MARKER, /* as a statement that begins there */
    LINE_BY_CALLEE, /* only as the caller of the code that is inlined there */
};

/* The captures that follow a probe's values. Either may be unread. */
enum { TAIL_VERDICT, TAIL_FRAME, TAIL_CAPTURES };

/* Its values are the parameters, the variables or the result. */
struct line_probe {
    struct site site; /* first, for site_clear() */
    enum line_probe_kind kind;
    enum end_time end_time;
    const struct followed_copy *copy; /* NULL in a fragment, which goes on with some call */
    unsigned turn, turns;             /* among the probes at its address, from 0 */

    /* Of a line: */
    const struct source_file *file;
    const char *text;
    struct listed_line *listed; /* NULL in an inlined callee */
    unsigned depth;             /* how deeply that is inlined in the copy */
    enum line_evidence evidence;
    /* If not 0, it has run only if the last line was from that one to its own. */
    unsigned only_after;
    const unsigned *declared_lines; /* of each variable; 0 for a parameter */
};

/* When --where decides. */
enum verdict_time { VERDICT_NEVER, VERDICT_AT_CALL, VERDICT_AT_RETURN };

typedef struct line_plan {
    GArray *probes;     /* struct line_probe, by address and turn */
    GPtrArray *listing; /* struct listed_line, function after function */
    enum verdict_time verdict_time;
    struct arena *arena;
} LinePlan;

struct line_plan_request {
    struct plan_request plan; /* its spec names the function */
    unsigned levels;          /* of inlining, with the function's own lines as 1; 0 for all */
    bool only_counts;         /* so no values are wanted */
};

struct line_plan *line_plan_new(struct targets *targets, const struct line_plan_request *request,
                                GError **error);
void line_plan_free(struct line_plan *plan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LinePlan, line_plan_free)
