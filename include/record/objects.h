/* The recordings of `watch` and `follow`. */
#pragma once

#include "record/recorder.h"

struct object_recording {
    struct recording *recording;
    const GArray *probes; /* struct object_probe */
    const GPtrArray
        *extras; /* struct argument: the last of the shown values, for --by and --hist */
    struct stack_request stack;
    int64_t period; /* as in struct run_options */
};

bool record_watch(const struct object_recording *request, GError **error);
bool record_follow(const struct object_recording *request, GError **error);
