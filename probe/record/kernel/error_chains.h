/*
 * Following an error from the function where it arose to the end of its system call.
 *
 * A function that returns an error is taken to have passed it on if the last callee to return that
 * same error did so during this call of it. One that returns anything else has handled its callees'
 * errors. Unless the function's code shows that it did pass the error on, the chain notes a doubt.
 */
#pragma once

#include "binary/result_flow.h"
#include "resolve/kernel_functions.h"

/* A return, as GATE_ERRORS delivers them. */
struct hooked_return {
    const struct kernel_function *function;
    const struct kernel_function *caller; /* NULL if unknown, or if it was reached by a tail call */
    uint64_t return_address;              /* 0 after a tail call */
    uint64_t frame;                       /* lower is deeper */
    uint64_t time;
    unsigned error;        /* 0 for any other result */
    enum result_fate fate; /* of the error, in the caller */
};

/* Another function in which the error may have arisen. */
struct doubt {
    const struct kernel_function *function;
    /* It is cleared if the call that returns here was passed on; 0 if no one call decides that. */
    uint64_t return_address;
};

struct error_chain {
    GArray *returns; /* struct hooked_return, from the origin outward; never empty */
    GArray *doubts;  /* struct doubt, in the same order */
};

/* What the returns alone cannot tell, and the functions' code can. */
struct code_questions {
    /* Two functions that return to one place in turn may also have been called in a loop. */
    bool (*may_tail_call)(void *state, const struct kernel_function *caller,
                          const struct kernel_function *callee);
    /* For a callee that is not hooked: whether the caller calls it, and always passes this on. */
    bool (*passes_on)(void *state, const struct kernel_function *caller,
                      const struct kernel_function *callee, unsigned error);
    void *state;
};

/* One thread's errors that may yet be passed on. */
typedef struct error_chains ErrorChains;

struct error_chains *error_chains_new(struct code_questions code);
void error_chains_free(struct error_chains *chains);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ErrorChains, error_chains_free)

void error_chains_take(struct error_chains *chains, struct hooked_return next);
/* That of the error that came back last; NULL if that was another. It lasts until the chains
 * change. */
const struct error_chain *error_chains_last(const struct error_chains *chains, unsigned error);
/* Whether such a function is hooked. */
bool may_return_error(const struct kernel_function *function);
/* Whether they are one function, or pieces of one. `a` may be NULL. */
bool is_same_function(const struct kernel_function *a, const struct kernel_function *b);
