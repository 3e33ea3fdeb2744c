/* Turns the hits of a wait_plan into the stretches of threads and goroutines. */
#pragma once

#include "record/recorder.h"

struct wait_observer {
    /* Says whether to follow this thread or goroutine, which is alive at the origin's time. */
    bool (*is_followed)(void *state, const struct origin *origin);
    /* The stretch has no site. A wait is reported when it has ended. */
    void (*stretch)(void *state, const struct event *stretch);
    /*
     * Reports a goroutine that has exited, or a thread whose time from now on is that of its
     * goroutines. If it is NULL, the probes that see tasks begin and end are left out.
     */
    void (*ended)(void *state, const struct origin *origin);
    void *state;
};

struct wait_options {
    const char *follower;            /* the command or option, for messages */
    const struct target *go_program; /* Its goroutines are followed. It may be NULL. */
    struct subscription stacks;      /* It has only the options for stacks. */
    struct wait_observer observer;
};

/* Adds the probes to the recorder. The follower lasts as long as the recording's stream. */
struct wait_follower *wait_follower_new(struct recording *recording, struct recorder *recorder,
                                        const struct wait_options *options, GError **error);
/* It must get every event. Returns true for the hits of its own probes. */
bool wait_follower_take(struct wait_follower *follower, const struct event *event);
void wait_follower_note_task(struct wait_follower *follower, const struct task_note *note);
/* Takes the origin of any other hit, which shows that its maker is not waiting. */
void wait_follower_note_running(struct wait_follower *follower, const struct origin *origin);
/* Takes a thread as `thread_found` in struct run_options gives it. */
void wait_follower_add_thread(struct wait_follower *follower, const struct event *stretch);
/* Reports the waits that are still open when the recording has ended. */
void wait_follower_finish(struct wait_follower *follower);
