/* A failed system call or call of a kernel function, as a hit of `why` holds it. */
#pragma once

#include "stream/event.h"

/* Another place where an error may have arisen. */
struct candidate {
    const char *name; /* a function, or "[MODULE]" for a module that was not hooked */
    /* It is ruled out if the error of the call that returns here was passed on; or 0. */
    uint64_t return_address;
};

/* All of its names are interned. */
typedef struct failure {
    /* Exactly one of these two says what failed. The second is a function of `why --function`. */
    const char *syscall, *returned_by;
    unsigned error;
    const char *function; /* where the error arose; NULL if that was not seen */
    const char *module;   /* of that function; or NULL */
    uint64_t address;     /* of its start */
    GArray *candidates;   /* struct candidate, from the origin outward; names may repeat */
} Failure;

static inline const char *failure_subject(const struct failure *failure)
{
    return failure->returned_by ?: failure->syscall;
}

/* Gives the sink a hit like `model`, with the failure as its fields. */
bool failure_send(const struct failure *failure, struct event model, struct event_sink *sink);
/* The reverse. The result has to be cleared. */
struct failure failure_of_event(const struct event *event);
void failure_clear(struct failure *failure);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Failure, failure_clear)

/* The caller frees both texts. The first is the errno's name, or else its number. */
char *spell_errno(unsigned error);
/* Returns the --where condition that a call which returns this error meets. */
char *failure_condition(const struct failure *failure);
