/* The recordings of a program's calls, the kernel's calls, their time, and the deepest stack. */
#pragma once

#include "record/recording.h"
#include "record/subscription.h"
#include "tracefs/tracers.h"

/* The two arrays hold strings. */
struct calls_request {
    const GPtrArray *patterns;  /* names or globs; none for all of the program's own functions */
    const GPtrArray *libraries; /* paths, to be traced besides the workload's program */
    const struct condition *condition; /* The calls get the fields that it needs. It may be NULL. */
    bool only_times;                   /* Neither parameters nor results are needed. */
};

bool record_calls(struct recording *recording, const struct calls_request *request, GError **error);

bool record_graph(struct recording *recording, struct graph_options options, GError **error);
/*
 * Records the graph with BPF hooks, for --values or --cgroup. It opens the recording. The calls of
 * the named functions get the fields that `condition` needs, unless that is NULL.
 */
bool record_hooked_graph(struct recording *recording, const struct graph_options *options,
                         const struct condition *condition, GError **error);

/*
 * Records the outermost calls of the recording's `inside` functions, each with the stretches of its
 * time. Without such functions, each thread or goroutine counts as one call.
 */
bool record_timed_calls(struct recording *recording, struct stack_request stack, GError **error);

/*
 * Sends one hit, whose stack is the deepest that was seen. The field `max` is the stack's size, and
 * `levels` has a record of `depth`, `size` and `location` for each frame.
 */
bool record_stack_usage(struct recording *recording, GError **error);
