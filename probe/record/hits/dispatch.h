/* Turns an engine's hits into events, adding task names, saved parameters and call stacks. */
#pragma once

#include "../session/overhead.h"
#include "../stacks/stacks.h"
#include "record/recorder.h"
#include "saved_calls.h"
#include "span_events.h"

struct dispatcher {
    struct event_sink *sink;
    const struct run_options *options;
    const GPtrArray *extras; /* as in the plans' options; or NULL */
    struct stack_table *stack_table;
    struct span_events *spans;
    struct recording_result *result;
    struct tasks *tasks;
    struct stack_reader *stacks; /* NULL if no event has one */
    struct symbolizer *symbolizer;
    struct overhead_meter *meter;            /* may be NULL */
    const struct workload_options *workload; /* may be NULL */
    struct diagnostics *diagnostics;
    const bool *is_left_out; /* as in a struct site_placement; or NULL */
    int own_pid;
    int unexecuted_child; /* the command's process while it is still a copy of cprobe; or 0 */
    int first_process;    /* the command, or the first of -p; 0 for the whole system */
    bool is_following;    /* Only some tasks are recorded, not the whole system. */
    bool has_all_notes;   /* Even so, the notes are of every task. */

    /* These start as zero. */
    bool is_over;           /* The sink has closed. */
    unsigned gaps;          /* the number of gaps so far */
    bool is_in_gap;         /* No hit has arrived since the last gap. */
    GHashTable *groups_off; /* the groups that the overhead limit has removed; or NULL */
    GArray *coming_gaps;    /* uint64_t: when probes were paused or resumed; or NULL */
    GArray *fields, *room;  /* struct datum: buffers for computed fields */
    GArray *changes;        /* struct value_change: of the current event */
    GHashTable *children;   /* the ids of the recorded processes that have started and not ended */
    struct saved_calls saved_calls;
};

/* The owner of each hit must be a struct binding. */
struct hit_sink dispatcher_sink(struct dispatcher *dispatcher);
/* Counts the calls that are still open. Call it after the last hit. */
void dispatcher_finish(struct dispatcher *dispatcher);
void dispatcher_clear(struct dispatcher *dispatcher);
/* `is_off` has a flag for each of `group_count` groups. */
void dispatcher_note_throttling(struct dispatcher *dispatcher, const struct throttling *throttling,
                                const bool *is_off, unsigned group_count);
