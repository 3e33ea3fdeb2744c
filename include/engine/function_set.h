/* Thousands of the kernel's functions under one hook, which only the BPF engine can place. */
#pragma once

#include "base/base.h"

/* Which of the hits are delivered. */
enum function_gate {
    /* A return of an error; and after one, the next return, and each that is further out. */
    GATE_ERRORS,
    /* All from the entry of a root until its return. */
    GATE_INSIDE_ROOTS,
};

/* A hit learns its function's cookie from CONTEXT_COOKIE. These bits of it are for the gates. */
enum { COOKIE_RETURNS_INT = 1, COOKIE_IS_ROOT = 2, COOKIE_GATE_BITS = 2 };

struct function_set {
    enum function_gate gate;
    GArray *addresses, *cookies; /* uint64_t: where each starts in the running kernel */
    const GArray *all;           /* struct kernel_function: those that they are chosen from */
};
