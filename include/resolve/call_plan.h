/* Plans the probes that see every call and return of a program's functions. Each `ret` gets a
 * probe, because a uretprobe replaces the return address, which breaks exceptions, and nests only
 * 64 deep. */
#pragma once

#include "resolve/inside_plan.h"

struct function_exit {
    uint64_t address;
    bool is_tail_call; /* a jump to code that is not traced */
    /* The file of an exit in code that the function reaches by tail calls; or NULL for its own. */
    const struct target *followed_into;
};

/* A function whose calls are traced. It owns its arrays. */
struct traced_function {
    const char *name;  /* interned */
    struct site start; /* at the entry, or past the prologue; its captures are the parameters */
    GArray *condition_parts; /* struct capture (resolve/call_conditions.h); or NULL */
    GArray *exits;           /* struct function_exit */
    GPtrArray *tail_callees; /* const struct traced_function: the functions that it jumps to */
    bool jumps_indirectly, loops_to_start;
    bool is_root; /* --inside names it. */
    bool has_result;
    struct capture result; /* it has neither an `expr` nor a `shape` if it cannot be read */
};

struct call_plan_request {
    const GPtrArray *targets;          /* struct target */
    const GPtrArray *patterns;         /* names or globs; empty for all functions */
    const struct condition *condition; /* or NULL */
    const struct inside_plan *inside;  /* or NULL. Its functions are traced too. */
    const GArray *inside_functions;    /* struct inside_function: what `inside` was made from */
    bool only_times;                   /* The functions get no parameters and no results. */
    const struct capabilities *capabilities;
    struct diagnostics *diagnostics;
};

/* Returns an array that owns the struct traced_functions found in any of the targets. */
GPtrArray *call_plan_new(const struct call_plan_request *request, GError **error);
