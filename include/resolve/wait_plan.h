/*
 * Plans the probes that see a thread or goroutine wait: the scheduler's tracepoints, their
 * counterparts in Go's runtime, and a CPU clock that samples the time in between.
 *
 * A wait begins when its subject stops running, and ends when that runs again. If the subject is
 * woken in between, it was blocked until then. For the rest of the wait it is runnable.
 */
#pragma once

#include "resolve/goroutines.h"
#include "resolve/plan.h"

enum wait_step {
    WAIT_BEGINS,
    WAIT_WOKEN, /* The hit is the waker's. */
    WAIT_ENDS,  /* For a thread, the hit is that of the task that leaves the CPU to it. */
    WAIT_SAMPLE,
    /* These three delimit a thread's or a goroutine's life. */
    WAIT_BORN, /* A new thread begins to wait. The hit is its parent's. */
    WAIT_EXECUTED,
    WAIT_EXITED,
};

/* Every hit has these fields, in this order. One that its step lacks is unread. */
enum wait_field {
    /* A goroutine's identity, or a thread's id in the first PID namespace. */
    WAIT_FIELD_SUBJECT,
    WAIT_FIELD_PROCESS, /* of a new thread */
    WAIT_FIELD_IS_BLOCKED,
    WAIT_FIELD_GOROUTINE, /* the one that made the hit; 0 if its thread is running none */
    WAIT_FIELD_INTERRUPT_LEVEL,
    WAIT_FIELD_COUNT
};

struct wait_probe {
    struct site site; /* first, for site_clear() */
    enum wait_step step;
    bool is_of_goroutine;
    const struct expr *when; /* Other hits are ignored. It may be NULL. */
    const struct expr *subject;
    unsigned task_argument; /* the index of the tracepoint's argument that is the subject */
    /*
     * The wait is a span in the kernel, so only the hits that concern an open one are delivered.
     * Otherwise all waits are wanted.
     */
    bool has_span;
    bool takes_stack;
    bool covers_existing_threads; /* The recorded threads may be waiting from the start. */
};

struct wait_request {
    struct targets *targets;
    const struct tracepoint_catalog *catalog;
    const struct go_runtime *go; /* or NULL */
    bool is_inside;              /* Only the waits in the calls of an inside_plan are wanted. */
    bool wants_stacks;           /* This includes the samples of the CPU clock. */
    bool wants_lives;
    bool shares_pids; /* cprobe is in the first PID namespace. */
    struct arena *arena;
};

/* Returns the struct wait_probes, which the arena owns. */
const GArray *wait_plan_new(const struct wait_request *request, GError **error);
