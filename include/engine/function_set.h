/*
 * A function set is thousands of kernel functions that share one hook. Only the BPF engine can
 * attach to one.
 */
#pragma once

#include "base/base.h"

/* A gate selects the hits that are delivered. */
enum function_gate {
    GATE_NONE,
    /*
     * Delivers each return of an error. After that, it delivers the next return, and each return
     * from a frame further out.
     */
    GATE_ERRORS,
    /* Does the same on a task's stack, and also delivers each error on an interrupt's stack. */
    GATE_ERRORS_ANYWHERE,
    /* Delivers every hit from the entry of a root function until its return. */
    GATE_INSIDE_ROOTS,
};

/* A hit gets its function's cookie from CONTEXT_COOKIE. The gates use these low bits. */
enum { COOKIE_RETURNS_INT = 1, COOKIE_IS_ROOT = 2, COOKIE_GATE_BITS = 2 };

struct function_set {
    enum function_gate gate;
    /* uint64_t: each function's address in the running kernel, and its cookie. */
    GArray *addresses, *cookies;
    const GArray *all; /* struct kernel_function: all that the set was chosen from. */
};
