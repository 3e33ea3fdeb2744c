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

struct traced_function {
    const struct target *target;
    const char *name;
    uint64_t entry;
    struct site start; /* at the entry, or past the prologue; its fields are the parameters */
    GArray *exits;
    GArray *tail_callees; /* uint64_t: the entries of the traced functions that it jumps to */
    bool jumps_indirectly, loops_to_start;
    bool has_result;
    struct field result; /* `expr` is NULL if it cannot be read */
};

struct call_plan_options {
    const GPtrArray *patterns; /* names or globs; none for all */
    struct kernel_features features;
};

/* The traced_functions in any of the targets. */
GPtrArray *call_plan_new(const GPtrArray *targets, const struct call_plan_options *options,
                         GPtrArray *warnings, GError **error);
