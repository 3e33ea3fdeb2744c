/* The state that every kind of recording shares: its workload, its engine and its stream. */
#pragma once

#include "engine/bpf_engine.h"
#include "record/workload.h"
#include "stream/event_stream.h"

/* The pointer is valid until a higher-numbered group gets its account. */
struct event_account *recording_account(struct recording_result *result, unsigned group);

struct progress {
    void (*step)(void *state, struct step step); /* reports each step of a slow start */
    void (*started)(void *state);                /* is called once the probes are armed */
    void *state;
};

enum engine_choice { ENGINE_ANY, ENGINE_BPF, ENGINE_TRACEFS, ENGINE_IN_PROCESS };

struct recording {
    /* The caller sets and owns these. */
    struct workload_options workload;
    struct targets *targets;
    struct diagnostics *diagnostics;
    struct progress progress;
    struct event_stream *stream;
    struct event_sink *sink; /* It gets every event but the end, which is the caller's to send. */
    enum engine_choice engine_choice;
    const char *what_needs_bpf; /* a command or an option that tracefs cannot serve; or NULL */
    GArray *inside_functions;   /* struct inside_function; or NULL without --inside */
    const struct call_values *call_values; /* what `slow` needs of their calls; or NULL */
    bool is_verbose;
    bool needs_no_kernel;   /* Without permission for the kernel's probes, patches can serve. */
    bool wants_probe_costs; /* in each event's origin */
    /* Stacks must be symbolized immediately, and functions need their source positions. */
    bool wants_all_details;

    /* From recording_open() to recording_close(). */
    struct tracefs *tracefs; /* NULL, like `existing`, if the in-process engine may not use it */
    struct engine *engine;
    struct existing_events *existing;
    const struct inside_plan *inside; /* or NULL */
    struct bpf_support bpf;
    char *why_not_bpf; /* a sentence, or NULL */
    bool has_changed_engine;
    struct site_placement placement; /* if the engine patches code */
    struct memory_budget *budget;    /* NULL until recording_budget() */

    struct recording_result result;
    uint64_t stop_time;      /* when a recorder began to remove its probes; or 0 */
    bool is_left_to_janitor; /* A signal cut short the wait for the probes' removal. */
};

/* This is for commands that use only ftrace's tracers. */
bool recording_open_tracefs(struct recording *recording, GError **error);
/* Also chooses an engine. */
bool recording_open(struct recording *recording, GError **error);
/*
 * Call this after planning, with its error or NULL. Returns true if it has switched to the other
 * engine, which can do more of what was asked. The plans must then be made again.
 */
bool recording_change_engine(struct recording *recording, const GError *cause);
/* Call this after planning. It fails if the engine could deadlock a recorded process. */
bool recording_check_engine(const struct recording *recording, GError **error);
/* The first call measures the budget. Make it after planning, which uses memory too. */
struct memory_budget *recording_budget(struct recording *recording);
void recording_close(struct recording *recording);

/* Returns a tick, or the end of a period or of the stream, at the present time. */
struct event event_at_present(enum event_kind kind);
/* Returns the local time minus the monotonic time, in nanoseconds. */
int64_t local_clock_offset(void);
/* Whether the hits will cost any traps. */
bool recording_has_traps(const struct recording *recording);
/* For a recording without a recorder: sends a tick, and returns whether the sink wants more. */
bool recording_tick(const struct recording *recording);
