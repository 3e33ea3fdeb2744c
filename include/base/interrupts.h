/*
 * Handles SIGINT, SIGTERM and SIGHUP. Each ends the process at once, unless signals are deferred.
 * They are deferred only while there is something to clean up, and the code then polls for them.
 */
#pragma once

#include "base/base.h"

/*
 * Installs the handlers. Of the signals that were inherited as ignored, only SIGHUP stays ignored.
 */
void interrupts_catch(void);
/* Restores the dispositions that this process inherited. It is for a forked child. */
void interrupts_uncatch(void);

/*
 * From now on, the first signal is only marked as pending. After SIGTERM or SIGHUP, the process
 * still ends if the reader of `output` (which may be -1) or of stderr stops reading.
 */
void interrupts_defer(int output);
/* Makes a further signal end the process at once again. A pending signal stays pending. */
void interrupts_resume(void);
/* Returns true if no signal is pending, and the next one would end the process. */
bool interrupts_are_fatal(void);
/* Ends the process with the pending signal, if there is one. */
void interrupts_deliver(void);

/* Returns the pending signal, or 0. */
int interrupt_signal(void);
/* Returns how many microseconds ago the pending signal arrived, or 0 if there is none. */
int64_t interrupt_age(void);
/* Returns a descriptor that is readable once a signal is pending; -1 before interrupts_defer(). */
int interrupt_descriptor(void);

/* The progress of a slow startup. */
struct step {
    const char *phase;  /* such as "Placing probes" */
    size_t done, total; /* both 0 if there is nothing to count */
};

/*
 * A callback for progress and cancellation. Slow work calls it before each step, and stops if it
 * fails. A zeroed checkpoint always passes.
 */
struct checkpoint {
    bool (*pass)(void *state, struct step step, GError **error);
    void *state;
};

static inline bool checkpoint_pass(struct checkpoint checkpoint, struct step step, GError **error)
{
    return !checkpoint.pass || checkpoint.pass(checkpoint.state, step, error);
}
