/*
 * Plans --inside: the probes that see each call of some functions begin and end. These probes are
 * the call's edges. They keep a span open during the outermost call. `slow` also takes its calls
 * from their hits.
 */
#pragma once

#include "resolve/goroutines.h"
#include "resolve/plan.h"

/* What a call belongs to. Calls with different kinds of owner are tracked separately. */
enum call_owner { CALL_OF_THREAD, CALL_OF_GOROUTINE, CALL_IN_KERNEL, CALL_OWNER_COUNT };

enum edge_kind {
    EDGE_ENTRY,
    EDGE_RETURN,
    EDGE_TAIL_CALL,   /* a jump whose target is not known */
    EDGE_INLINED_END, /* the first instruction after an inlined copy */
    /* Execution resumes here with `frame` as its stack pointer, so all deeper calls have ended. */
    EDGE_LANDING,
};

/* With values, these fields of an edge come just before `values.first`. Each may be unread. */
enum { EDGE_FIELD_GOROUTINE, EDGE_FIELD_INTERRUPT_LEVEL, EDGE_FIELD_COUNT };

/*
 * An entry's values are the parameters, the parts of the keys, and the parts of the condition. An
 * end's only value is the result, if it `has_result`. At an entry, that says the function has one.
 */
struct edge_values {
    unsigned first; /* the index of the first one's capture */
    unsigned condition_count;
    bool has_result;
};

struct call_edge {
    /* It is first, for site_clear(). Its first capture only keeps `frame` valid if it moves. */
    struct site site;
    const struct site *start; /* where the function's copy begins */
    struct edge_values values;
    enum edge_kind kind;
    enum call_owner owner;
    const struct expr *frame; /* the frame address, which in Go is relative to the stack's top */
    /* The number of the function's copy, from 1. An end with 0 ends any call in its frame. */
    unsigned copy;
    bool is_inlined;   /* for an entry */
    bool is_own;       /* for a return: only calls of the functions pass through it */
    bool follows_call; /* for a landing: it is where a call of the function returns to */
    /* For an entry: true if the call will return to a landing. It may be NULL. */
    const struct expr *has_landing;
};

struct inside_plan {
    const char *follower; /* "--inside" or "slow", for messages */
    const char *names;    /* as the user gave them */
    GArray *edges;        /* struct call_edge */
    bool has_owner[CALL_OWNER_COUNT];
    struct go_runtime go; /* if some call belongs to a goroutine */
};

static inline bool inside_is_only_in_kernel(const struct inside_plan *plan)
{
    return !plan->has_owner[CALL_OF_THREAD] && !plan->has_owner[CALL_OF_GOROUTINE];
}

/* One use of the option. */
struct inside_function {
    const char *text;             /* a function's name, or a glob */
    struct target_request target; /* It is searched first, if it has a name. */
};

/* The expressions that are to be evaluated on each call. */
struct call_values {
    const GPtrArray *keys;             /* struct argument */
    const struct condition *condition; /* or NULL */
};

struct inside_request {
    const struct call_values *values; /* NULL for --inside, whose edges record nothing */
    struct targets *targets;
    const GArray *functions; /* struct inside_function */
    const struct capabilities *capabilities;
    struct diagnostics *diagnostics;
    struct arena *arena; /* It owns the plan. */
};

const struct inside_plan *inside_plan_new(const struct inside_request *request, GError **error);
