/*
 * SIGINT, SIGTERM and SIGHUP. One of them ends the process at once, unless they are deferred. They
 * are deferred only while there is something to tidy up, and the work then checks for them often.
 */
#pragma once

#include "base/base.h"

/* Installs the handlers. Of the signals that were inherited as ignored, only SIGHUP stays so. */
void interrupts_catch(void);
/* For a forked child: puts back the dispositions that this process inherited. */
void interrupts_uncatch(void);

/*
 * From here on the first signal is only noted. After SIGTERM or SIGHUP the process still ends if
 * the reader of `output` (which may be -1) or of stderr stops reading.
 */
void interrupts_defer(int output);
/* A further signal ends the process at once again. One that was noted stays noted. */
void interrupts_resume(void);
/* True if none is noted, and the next would end the process. */
bool interrupts_are_fatal(void);
/* Ends the process by the signal that was noted, if any. */
void interrupts_deliver(void);

/* The signal that was noted, or 0. */
int interrupt_signal(void);
/* How many microseconds ago that was; 0 if there is none. */
int64_t interrupt_age(void);
/* Readable once a signal was noted; -1 until they are first deferred. */
int interrupt_descriptor(void);

/* How far a slow start has come. */
struct step {
    const char *phase;  /* such as "Placing probes" */
    size_t done, total; /* both 0 if there is nothing to count */
};

/* Slow work passes this before each step, and gives up if it fails. A zeroed one always passes. */
struct checkpoint {
    bool (*pass)(void *state, struct step step, GError **error);
    void *state;
};

static inline bool checkpoint_pass(struct checkpoint checkpoint, struct step step, GError **error)
{
    return !checkpoint.pass || checkpoint.pass(checkpoint.state, step, error);
}
