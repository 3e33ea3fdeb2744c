/* Plans the probes that see each call of a function, and every line that the call runs. */
#pragma once

#include "resolve/plan.h"

/* One line of the function's own text. */
struct listed_line {
    const char *function;
    const struct source_file *file;
    unsigned number;
    const char *text; /* NULL if the source is not available */
    bool has_code;
    bool is_opening;  /* it runs on every call, and has no probes of its own */
    bool has_refusal; /* some of its code cannot be probed */
};

/* One copy of the function, whose start is a call. */
struct followed_copy {
    const char *name; /* interned */
    bool is_inlined;  /* if so, it has no result, and its end may be missed */
    bool is_resumed;  /* its start resumes a coroutine, and is not a call */
    bool is_in_kernel, has_result, loops_to_start;
    struct listed_line *listing; /* the function's own line, and those after it */
    unsigned listing_length;
};

enum line_probe_kind { PROBE_OF_CALL, PROBE_OF_LINE, PROBE_OF_RETURN };

/* Whether a return comes after the other probes at its address, or before them. */
enum end_time { ENDS_AFTER_LINES, ENDS_ON_ARRIVAL };

/* How the debug information gives a line at an address. */
enum line_evidence {
    LINE_BY_ROW,    /* as the line of the instruction */
    LINE_BY_MARKER, /* as a statement that begins there */
    LINE_BY_CALLEE, /* only as the caller of the code that is inlined there */
};

/* The captures that follow a probe's values. Either may be a placeholder that is not read. */
enum { TAIL_VERDICT, TAIL_FRAME, TAIL_CAPTURES };

/* What the debug information and the instructions say of a variable at a line's probe. */
struct watched_variable {
    unsigned declared_line;    /* 0 for a parameter */
    bool is_in_memory;         /* memory may hold stale bytes, unlike a register */
    bool has_one_location;     /* its location is the same throughout its scope */
    bool is_set_when_in_scope; /* its language has no uninitialized variables */
    bool is_stored_next;       /* the instructions of the probe's line store to it */
    bool may_have_destructor;
};

/* How control can reach a line's probe. All lines here belong to the same instance. */
struct ways_in {
    bool may_be_misplaced;    /* its instruction may have been moved to other lines' paths */
    bool may_be_shared;       /* its compiler merges code; if not, the rest is unset */
    bool may_precede_label;   /* it is a marker at a label, and none of its instructions follow */
    unsigned line_above;      /* the nearest earlier line that has code, or 0 */
    unsigned gap_below;       /* how many lines without code follow its own */
    unsigned dominating_line; /* the last line that every path here has passed, or 0 */
    bool can_be_bypassed;     /* that line also leads to a later one by another path */
    /* These describe what lies between the dominating line and this one. */
    unsigned widest_gap_above; /* the longest stretch of lines without code */
    bool follows_join, is_dispatched, heads_loop;
};

/* One probe of the plan. Its values are the parameters, the variables or the result. */
struct line_probe {
    struct site site; /* first, for site_clear() */
    enum line_probe_kind kind;
    enum end_time end_time;
    const struct followed_copy *copy; /* NULL in a fragment, which continues some call */
    unsigned turn, turns;             /* among the probes at its address, from 0 */

    /* The remaining fields are set only for a line's probe. */
    const struct source_file *file;
    const char *text;
    struct listed_line *listed; /* NULL in an inlined callee */
    unsigned depth;             /* how deeply that is inlined in the copy */
    enum line_evidence evidence;
    struct ways_in ways_in;
    /* it is a marker whose instructions make no decision before the next line */
    bool runs_straight;
    bool only_jumps;
    bool ends_function;                       /* it is the last line that has code */
    const struct watched_variable *variables; /* one for each value */
};

/* When --where is evaluated. */
enum verdict_time { VERDICT_NEVER, VERDICT_AT_CALL, VERDICT_AT_RETURN };

typedef struct line_plan {
    GArray *probes;     /* struct line_probe, by address and turn */
    GPtrArray *listing; /* struct listed_line, function after function */
    enum verdict_time verdict_time;
    bool has_optimized_code;
    struct arena *arena;
} LinePlan;

struct line_plan_request {
    struct plan_request plan; /* its spec names the function */
    unsigned levels;          /* of inlining, with the function's own lines as 1; 0 for all */
    bool only_counts;         /* no values are captured */
};

struct line_plan *line_plan_new(struct targets *targets, const struct line_plan_request *request,
                                GError **error);
/* Plans only the own lines of the copy that holds the site, in execution order at each address. */
struct line_plan *line_plan_around(const struct site *site);
void line_plan_free(struct line_plan *plan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LinePlan, line_plan_free)
