/*
 * Follows an error from the function where it arose to the end of its system call.
 *
 * A function that returns an error is assumed to have passed it on, if a callee returned the same
 * error during this call. A function that returns anything else has handled its callees' errors.
 * Unless the function's code proves that it passed the error on, the chain records the function as
 * another possible origin (a `doubt`).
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
    /*
     * The doubt is removed if the result of the call that returns here was passed on. It is 0 if no
     * single call decides that.
     */
    uint64_t return_address;
};

struct error_chain {
    GArray *returns; /* struct hooked_return, from the origin outward; never empty */
    GArray *doubts;  /* struct doubt, in the same order */
};

/* Questions that only the functions' machine code can answer. */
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
/*
 * Returns the chain of the latest error, or NULL if that was not `error`. The chain is valid until
 * the chains change.
 */
const struct error_chain *error_chains_last(const struct error_chains *chains, unsigned error);
/* Whether `why` hooks this function. */
bool may_return_error(const struct kernel_function *function);
/* Whether they are one function, or pieces of one. `a` may be NULL. */
bool is_same_function(const struct kernel_function *a, const struct kernel_function *b);
