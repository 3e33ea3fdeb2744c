/* What every kind of recording works with. */
#pragma once

#include "engine/engine.h"
#include "record/workload.h"

struct recording_result {
    int status; /* the command's */
    uint64_t lost, missed;
    uint64_t lost_notes; /* of tasks that started, were renamed or mapped code */
    /* Stacks that went on past their copy: one that could be larger, the largest, or a sigaltstack.
     */
    uint64_t cut_stacks, overlong_stacks, signal_stacks;
};

struct progress {
    void (*started)(void *state); /* once events are flowing */
    bool (*pause)(void *state);   /* between batches; false ends the recording */
    void *state;
};

struct recording {
    /* The caller sets and owns these. */
    struct workload_options workload;
    struct targets *targets;
    struct diagnostics *diagnostics;
    struct progress progress;

    /* From recording_open() to recording_close(). */
    struct tracefs *tracefs;
    struct engine *engine;
    struct existing_events *existing;

    struct recording_result result;
};

/* Opens tracefs, and chooses an engine. */
bool recording_open(struct recording *recording, GError **error);
void recording_close(struct recording *recording);
