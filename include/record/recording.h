/* What every kind of recording works with. */
#pragma once

#include "engine/bpf_engine.h"
#include "record/workload.h"

/* What became of the hits of one event, or of one function of `calls`. */
struct event_account {
    const char *name; /* interned; NULL for probes that only serve the others */
    uint64_t events;
    struct hit_counts counts;
    bool is_in_kernel, has_tail_calls;
    bool is_filtered_unseen; /* The kernel drops the hits that fail the condition, uncounted. */
    bool may_miss_children;  /* A child that was forked during a call may have no return. */
    bool was_hit;            /* The overhead meter has seen its probes fire, in whatever task. */
};

struct recording_result {
    int status; /* the command's */
    uint64_t lost, missed;
    uint64_t resumed_calls;  /* They were shown as unwound, and returned later. */
    uint64_t early_births;   /* as in a struct sampler_options */
    GArray *accounts;        /* struct event_account, by group; or NULL */
    bool shows_events_apart; /* So the user looks for each of them by name. */
    bool is_cut_short;       /* The view wanted no more, so the last hits were not looked at. */
    uint64_t lost_notes;     /* of tasks that started, were renamed or mapped code */
    /* Nanoseconds of CPU time: the probes' as estimated, and that of the tasks that they hit. */
    uint64_t probe_time, task_time;
    GHashTable *throttled;   /* the names of the probes that the overhead limit took off; or NULL */
    bool was_paused;         /* the other probes were off for a moment then */
    bool is_left_to_janitor; /* a signal cut short the wait for the probes' removal */
};

/* It lasts until that of a later group is first asked for. */
struct event_account *recording_account(struct recording_result *result, unsigned group);
/* Whether the limit has cost hits of the probe with this name, or with NULL of any probe. */
bool recording_is_incomplete(const struct recording_result *result, const char *name);

/* Probes have come off, because they took too much of their tasks' CPU time. */
struct throttling {
    GPtrArray *names;    /* const char *, interned: the costliest first */
    double share, limit; /* from 0 to 1 */
    bool leaves_none;
    /* When the kernel took other probes off with them, and when those were back; or 0. */
    uint64_t pause_start, pause_end;
};

struct progress {
    void (*step)(void *state, struct step step); /* of the start */
    void (*started)(void *state);                /* once events are flowing */
    bool (*pause)(void *state);                  /* between batches; false ends the recording */
    void (*throttled)(void *state, const struct throttling *throttling);
    void *state;
};

enum engine_choice { ENGINE_ANY, ENGINE_BPF, ENGINE_TRACEFS };

struct recording {
    /* The caller sets and owns these. */
    struct workload_options workload;
    struct targets *targets;
    struct diagnostics *diagnostics;
    struct progress progress;
    enum engine_choice engine_choice;
    bool is_verbose;
    bool wants_probe_costs; /* in each event's origin */

    /* From recording_open() to recording_close(). */
    struct tracefs *tracefs;
    struct engine *engine;
    struct existing_events *existing;
    struct bpf_support bpf;
    char *why_not_bpf; /* a sentence, or NULL */
    bool has_changed_engine;
    struct memory_budget *budget; /* NULL until recording_budget() */

    struct recording_result result;
};

/* For what needs only the tracers. */
bool recording_open_tracefs(struct recording *recording, GError **error);
/* Also chooses an engine. */
bool recording_open(struct recording *recording, GError **error);
/*
 * After planning, which has failed with `cause` unless that is NULL: true if it has changed to the
 * other engine, which can do more of what was asked. The plans must then be made again.
 */
bool recording_change_engine(struct recording *recording, const GError *cause);
/* Once the plans are made: fails if their engine is known to endanger the process. */
bool recording_check_engine(const struct recording *recording, GError **error);
/* It is measured when first asked for, which should be after the planning has taken its memory. */
struct memory_budget *recording_budget(struct recording *recording);
void recording_close(struct recording *recording);
