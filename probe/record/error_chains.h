/*
 * Following an error from the function where it arose to the end of its system call.
 *
 * A function that returns an error has passed it on if the last callee to return that same error
 * did so during this call of it. One that returns anything else has handled its callees' errors.
 */
#pragma once

#include "resolve/kernel_functions.h"

/* A return, as GATE_ERRORS delivers them. */
struct hooked_return {
    const struct kernel_function *function;
    const struct kernel_function *caller; /* NULL if unknown, or if it was reached by a tail call */
    uint64_t return_address;              /* 0 after a tail call */
    uint64_t frame;                       /* lower is deeper */
    unsigned error;                       /* 0 for any other result */
    bool is_dropped;                      /* the caller's code cannot pass it on */
};

/* One thread's errors that may yet be passed on. */
typedef struct error_chains ErrorChains;

struct error_chains *error_chains_new(void);
void error_chains_free(struct error_chains *chains);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ErrorChains, error_chains_free)

void error_chains_take(struct error_chains *chains, struct hooked_return next);
/* The struct hooked_returns of the error that came back last, from its origin outward; NULL if that
 * was another. It lasts until the chains change. */
const GArray *error_chains_last(const struct error_chains *chains, unsigned error);
/* Whether such a function is hooked. */
bool may_return_error(const struct kernel_function *function);
