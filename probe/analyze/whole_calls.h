/*
 * Follows the calls of a stream, so that an expression can be evaluated on a whole call: on its
 * parameters, $retval and $duration together.
 */
#pragma once

#include "matches.h"
#include "stream/held_calls.h"

struct whole_call {
    struct held_call held;
    uint64_t callee_time; /* in the callees that have ended */
    bool spans_gap;
    /* These two belong to the observer. */
    enum match match;
    union {
        uint64_t number;
        void *entry;
    };
};

struct whole_call_observer {
    void (*began)(void *state, struct whole_call *call);
    /* `end` is the call's return. If the stream ends first, that is an unfinished one. */
    void (*ended)(void *state, struct whole_call *call, const struct event *end);
    void *state;
};

/* The result lasts as long as the arena. */
struct whole_calls *whole_calls_new(struct arena *arena, struct whole_call_observer observer);
void whole_calls_take(struct whole_calls *calls, const struct event *event);
/* Returns the call that a stretch belongs to, or NULL. */
struct whole_call *whole_calls_innermost(const struct whole_calls *calls,
                                         const struct event *event);
/* Ends every open call as unfinished, as the end of the stream does. */
void whole_calls_abandon(struct whole_calls *calls);

/*
 * Returns the call as a hit at its entry, whose fields last until this is used again. `end` is NULL
 * while the call is open. Unless the call has returned, its $duration is only a lower bound.
 */
struct event whole_call_as_hit(struct whole_calls *calls, const struct whole_call *call,
                               const struct event *end);
/*
 * Sets the call's `match` if that is still pending. While the call is open, it stays pending if the
 * call's end could change it.
 */
void whole_call_test(struct whole_calls *calls, struct whole_call *call,
                     struct recorded_expression *condition, const struct event *end);
