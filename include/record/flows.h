/* The recordings that follow a flow: a program's calls, the kernel's, and its deepest stack. */
#pragma once

#include "record/recording.h"
#include "tracefs/tracers.h"

/* Both arrays hold strings. */
struct calls_request {
    const GPtrArray *patterns;  /* names or globs; none for all of the program's own functions */
    const GPtrArray *libraries; /* paths, to be traced besides the workload's program */
};

bool record_calls(struct recording *recording, const struct calls_request *request, GError **error);

bool record_graph(struct recording *recording, struct graph_options options, GError **error);
/* Records the same through BPF, for values or a cgroup. It opens the recording. */
bool record_hooked_graph(struct recording *recording, const struct graph_options *options,
                         GError **error);

/*
 * Its one hit has the deepest stack, with a frame for each level. The field `max` is its size, and
 * `levels` has a record of `depth`, `size` and `location` for each frame.
 */
bool record_stack_usage(struct recording *recording, GError **error);
