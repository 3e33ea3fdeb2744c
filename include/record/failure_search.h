/* The system calls that fail, each with the kernel function where its error arose. */
#pragma once

#include "record/recording.h"
#include "stream/event.h"

/* Another place where an error may have arisen. */
struct candidate {
    const char *name; /* interned: a function, or "[MODULE]" for a module that was not hooked */
    /* It is ruled out if the error of the call that returns here was passed on; or 0. */
    uint64_t return_address;
};

/* Its three names are interned, and the code of its frames lasts until `finished` returns. */
struct failure {
    struct origin origin;
    const char *syscall;
    unsigned error;
    const char *function; /* NULL if that was not seen */
    const char *module;   /* of that function, or NULL */
    uint64_t address;     /* of its start */
    const GArray *stack;  /* struct frame, from that function outward */
    const GArray
        *candidates; /* struct candidate, likewise; it may repeat a name, or the function */
};

struct failure_sink {
    bool (*failed)(void *state, const struct failure *failure); /* false ends the recording */
    void (*finished)(void *state);
    void *state;
};

/* It opens the recording. `only_error` is 0 for any. */
bool record_failures(struct recording *recording, unsigned only_error,
                     const struct failure_sink *sink, GError **error);
