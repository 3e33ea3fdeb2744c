/*
 * Where to probe a program's functions to see every call and return. A return probe would replace
 * return addresses, which breaks exceptions and stops at depth 64, so each `ret` gets a probe.
 */
#pragma once

#include "resolve/plan.h"

struct function_exit {
    uint64_t address;
    bool is_tail_call; /* a jump to code that is not traced */
};

/* It owns its arrays. */
struct traced_function {
    const char *name;  /* interned */
    struct site start; /* at the entry, or past the prologue; its captures are the parameters */
    GArray *exits;     /* struct function_exit */
    GPtrArray *tail_callees; /* const struct traced_function: those that it jumps to */
    bool jumps_indirectly, loops_to_start;
    bool has_result;
    struct capture result; /* it has neither an `expr` nor a `shape` if it cannot be read */
};

struct call_plan_request {
    const GPtrArray *targets;  /* struct target */
    const GPtrArray *patterns; /* names or globs; none for all */
    const struct capabilities *capabilities;
    struct diagnostics *diagnostics;
};

/* The struct traced_functions in any of the targets. The array owns them. */
GPtrArray *call_plan_new(const struct call_plan_request *request, GError **error);
