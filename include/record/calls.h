/* The three recordings that follow a flow: a program's calls, the kernel's, and its deepest stack.
 */
#pragma once

#include "record/recorder.h"
#include "record/tree.h"
#include "tracefs/tracers.h"

/* `functions` is a call plan. The tree is finished either way. */
bool record_calls(struct recorder *recorder, const GPtrArray *functions,
                  const struct kernel_features *features, const struct workload_options *workload,
                  struct tree *tree, struct recording_result *result, GError **error);

struct kernel_recording {
    const struct tracefs *tracefs;
    struct targets *targets;
    const struct workload_options *workload;
    GPtrArray *warnings;
};

bool record_graph(const struct kernel_recording *recording, struct graph_options options,
                  struct tree *tree, struct recording_result *result, GError **error);

struct stack_level {
    const struct stack_entry *entry;
    const GArray *frames; /* struct code_frame, innermost first */
    const char *object;
};

/* Calls `show` once, with the stack_levels of the deepest stack. */
bool record_stack_usage(const struct kernel_recording *recording,
                        void (*show)(void *state, const GArray *levels, unsigned most_bytes),
                        void *state, struct recording_result *result, GError **error);
