/* Decides whether the probes exceed the overhead limit, and which of them to remove. */
#pragma once

#include "base/base.h"

/* One measurement interval of a recording. All times are in nanoseconds. */
struct overhead_window {
    double elapsed;
    double task_time;    /* the CPU time of the tasks that were hit, probes included */
    const double *costs; /* the CPU time of each group of probes */
    unsigned group_count;
    bool follows_throttling; /* Probes were removed in the last few seconds. */
};

enum { OVERHEAD_WINDOW_NANOSECONDS = 1000000000 };

/* Returns how long this window should last. */
double overhead_window_length(const struct overhead_window *window);
/* The part of the tasks' time that went to probes, from 0 to 1. */
double overhead_share(const struct overhead_window *window);
/* Whether the probes' share exceeds `limit`, even if they were idle for the rest of the window. */
bool overhead_is_over(const struct overhead_window *window, double limit);
/* The same test, with the estimated costs multiplied by `factor`. */
bool overhead_would_be_over(const struct overhead_window *window, double limit, double factor);
/* Returns the groups (unsigned) to remove, most expensive first. The caller owns the array. */
GArray *overhead_choose_groups(const struct overhead_window *window, double limit);
