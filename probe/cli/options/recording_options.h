/* The options that all recording commands share. */
#pragma once

#include "stack_options.h"
#include "view_parsing.h"

extern const struct option_entry recording_options[], engine_options[], task_options[],
    stack_options[];

/* These are the settings that are not part of a struct recording. */
struct run_settings {
    struct stack_request stack;
    GArray *pids;        /* int */
    uint64_t count;      /* 0 for no limit */
    uint64_t last;       /* 0 to keep all events */
    const char *save_to; /* or NULL */
    bool uses_return_probes;
};

/* Ignores options that are not in the tables above. */
bool recording_take_option(struct recording *recording, struct run_settings *settings, int id,
                           const char *value, GError **error);
