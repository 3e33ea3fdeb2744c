/* The three recordings that follow a flow: a program's calls, the kernel's, and its deepest stack.
 */
#pragma once

#include "record/call_sink.h"
#include "record/recording.h"
#include "tracefs/tracers.h"

/* Both arrays hold strings. */
struct calls_request {
    const GPtrArray *patterns;  /* names or globs; none for all of the program's own functions */
    const GPtrArray *libraries; /* paths, to be traced besides the workload's program */
};

bool record_calls(struct recording *recording, const struct calls_request *request,
                  const struct call_sink *sink, GError **error);

bool record_graph(struct recording *recording, struct graph_options options,
                  const struct call_sink *sink, GError **error);
/* The same through BPF, for values or a cgroup. It opens the recording. */
bool record_hooked_graph(struct recording *recording, const struct graph_options *options,
                         const struct call_sink *sink, GError **error);

struct stack_level {
    const struct stack_entry *entry;
    const GArray *frames; /* struct code_frame, innermost first */
    const char *object;
};

/* Calls `show` once, with the struct stack_levels of the deepest stack. */
bool record_stack_usage(struct recording *recording,
                        void (*show)(const GArray *levels, unsigned most_bytes), GError **error);
