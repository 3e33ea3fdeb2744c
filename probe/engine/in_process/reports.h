/*
 * The supervisor tells cprobe about the tasks through a queue in memory that only those two share.
 * It never waits for cprobe.
 */
#pragma once

#include "kernel/sampler.h"

#include <limits.h>

enum report_kind {
    REPORT_NOTE,
    REPORT_CODE,    /* A note of a mapping that a signal handler may return to. */
    REPORT_TROUBLE, /* The text says why a process was not patched. */
};

struct report {
    enum report_kind kind;
    struct task_note note;
    char text[PATH_MAX];
};

enum { MOST_REPORTS = 4096 };

struct report_queue {
    uint64_t head, tail;
    uint64_t lost;
    struct report reports[MOST_REPORTS];
};

/* The note gets the present time. */
void report_queue_add(struct report_queue *queue, enum report_kind kind, struct task_note note);
/* Returns the oldest report, or NULL. Its note's text is valid until report_queue_drop(). */
const struct report *report_queue_peek(const struct report_queue *queue);
void report_queue_drop(struct report_queue *queue);
/* The time on the clock of all hits. */
uint64_t monotonic_nanoseconds(void);
