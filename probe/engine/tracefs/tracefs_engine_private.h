/* The state of a tracefs engine, which only the files of this folder may use. */
#pragma once

#include "engine/tracefs_engine.h"

struct tracefs_engine {
    struct engine engine;
    struct tracefs_engine_options options;
    struct kernel_features features;
    bool has_tried_file_offsets;
    bool has_tried_chains, marks_broken_chains; /* See enum guard_method. */
    struct channels *channels;
    struct channel_reader *reader; /* It exists from attach() until detach(). */
};

static inline struct tracefs_engine *tracefs_engine_of(const struct engine *engine)
{
    return (struct tracefs_engine *)engine;
}
