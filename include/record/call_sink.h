/* Calls that have been paired with their endings, as a view of them takes them. */
#pragma once

#include "stream/event.h"

enum call_ending {
    ENDING_RETURNED,
    ENDING_TAIL_CALL,  /* it jumped to code that is not traced */
    ENDING_UNWOUND,    /* by longjmp, an exception, exit or exec: the time is when that was seen */
    ENDING_UNFINISHED, /* the recording ended first */
};

struct call_sink {
    /* `function` lasts as long as the process, and is the same pointer each time. */
    void (*called)(void *state, const struct origin *origin, const char *function,
                   const struct datum *fields, unsigned field_count);
    /* The thread's innermost call has ended. `value` is NULL for void. */
    void (*ended)(void *state, const struct origin *origin, const struct datum *value,
                  enum call_ending ending);
    /* Whether it wants no more calls. */
    bool (*is_full)(void *state);
    /* These are as in a struct event_sink. */
    void (*broken)(void *state);
    void (*lost)(void *state, uint64_t count);
    bool (*pause)(void *state);
    void *state;
};
