/* Hardware watchpoints, as perf events that run a BPF program. */
#pragma once

#include "base/ranges.h"

struct breakpoint_request {
    int program;
    struct range bytes;
    int pid; /* the process whose memory it is; 0 for the kernel's */
    bool includes_reads;
};

/* Fails unless the kernel lets a task go on after a trap that a BPF program has handled. */
bool breakpoints_are_safe(GError **error);
/*
 * Covers each thread of the process, present and future, or else each CPU. The watchpoints last
 * until the descriptors (int) that this appends are closed, which is left to the caller even on
 * failure.
 */
bool breakpoints_set(const struct breakpoint_request *request, GArray *descriptors, GError **error);
