/* One time-ordered stream of events, from probes that last for the run and from existing events. */
#pragma once

#include "record/event.h"
#include "record/workload.h"
#include "resolve/plan.h"
#include "tracefs/sampler.h"

enum { DEFAULT_STACK_DEPTH = 127, MOST_STACK_BYTES = 65528 };

struct subscription {
    enum stack_mode stack_mode; /* not STACK_UNSET */
    unsigned stack_depth, stack_bytes;
    bool is_everywhere; /* a kernel event is taken in every task, whatever the workload */
    const void *tag;
};

struct recorder_sink {
    /* False ends the recording, as it does from `pause`, which is called between batches. */
    bool (*event)(void *state, const struct event *event);
    bool (*pause)(void *state);
    void (*lost)(void *state, uint64_t count);
    /* Events may be missing here; `lost` tells later how many. May be NULL. */
    void (*broken)(void *state);
    /* A thread has exited, or replaced its program. May be NULL. */
    void (*task_ended)(void *state, const struct origin *origin);
    /* Called once events are flowing. May be NULL. */
    void (*started)(void *state);
    void *state;
};

struct recording_result {
    int status; /* the command's */
    uint64_t lost, missed;
    uint64_t lost_notes; /* of tasks that started, were renamed or mapped code */
    /* Stacks that went on past their copy: one that could be larger, the largest, or a sigaltstack.
     */
    uint64_t cut_stacks, overlong_stacks, signal_stacks;
};

typedef struct recorder Recorder;

/* `where` filters the events that have the fields that it names; it may be NULL. */
struct recorder *recorder_new(const struct tracefs *tracefs, struct targets *targets,
                              const char *where, GPtrArray *warnings);
void recorder_free(struct recorder *recorder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Recorder, recorder_free)

/* The plan must have settled names, and outlive the recorder. */
bool recorder_add_plan(struct recorder *recorder, const struct plan *plan,
                       const struct subscription *subscription, GError **error);
/* An existing "GROUP:NAME". Given twice, the later subscription counts. Returns its format. */
const struct event_format *recorder_add_event(struct recorder *recorder, const char *name,
                                              const struct subscription *subscription,
                                              GError **error);
/* A tracepoint counts as the kernel's. */
enum probe_kind recorder_event_kind(struct recorder *recorder, const char *name);
/* Makes `space` in events the same for a child that shares its parent's memory. */
void recorder_follow_shared_memory(struct recorder *recorder);
/*
 * A uprobe whose fields are all numbers. Such probes share a few kernel events whatever their
 * fields are, because closing an event takes the kernel far longer than closing a site.
 */
bool recorder_add_packed(struct recorder *recorder, const struct fetch_site *site,
                         const GArray *fields, const void *tag, GError **error);

bool recorder_run(struct recorder *recorder, const struct workload_options *workload,
                  const struct recorder_sink *sink, struct recording_result *result,
                  GError **error);
