/* When probes cost too much, and which of them come off then. */
#pragma once

#include "base/base.h"

/* A stretch of a recording. All times are nanoseconds. */
struct overhead_window {
    double elapsed;
    double task_time;    /* the CPU time of the tasks that were hit, probes included */
    const double *costs; /* the CPU time of each group of probes */
    unsigned group_count;
    bool follows_throttling; /* probes came off in the last few seconds */
};

enum { OVERHEAD_WINDOW_NANOSECONDS = 1000000000 };

/* How long it is before the next one begins. */
double overhead_window_length(const struct overhead_window *window);
/* The part of the tasks' time that went to probes, from 0 to 1. */
double overhead_share(const struct overhead_window *window);
/* Whether it is over the limit, a share, or would be even if the probes were idle from now on. */
bool overhead_is_over(const struct overhead_window *window, double limit);
/* The same if the probes cost that many times as much as estimated. */
bool overhead_would_be_over(const struct overhead_window *window, double limit, double factor);
/* The groups (unsigned) that must come off, the costliest first. The array is the caller's. */
GArray *overhead_choose_groups(const struct overhead_window *window, double limit);
