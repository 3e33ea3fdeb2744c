/*
 * A recorder turns probe hits into events, in time order. It accepts new probes, which last for the
 * run, and events that already exist in the kernel.
 */
#pragma once

#include "record/recording.h"
#include "record/subscription.h"

struct run_options {
    int64_t period;           /* the microseconds between EVENT_PERIODs; 0 for none */
    bool can_do_without_some; /* Otherwise the overhead limit removes all probes at once. */
    bool reports_tasks;       /* The sink wants EVENT_TASK_ENDED and EVENT_SPACE_REPLACED. */
    /* Reports each change of a task. Mappings are known if some event has a stack. It may be NULL.
     */
    void (*task_changed)(void *state, const struct task_note *note);
    /*
     * Before any hit, reports each thread of the running processes as a stretch without a duration.
     * A running thread is given as runnable. It may be NULL.
     */
    void (*thread_found)(void *state, const struct event *stretch);
    const struct subscription *of_found_threads; /* It has the options for their stacks. */
    /* With --inside, reports that all the earlier calls of a thread are over. It may be NULL. */
    void (*calls_ended)(void *state, const struct origin *origin);
    void *state;
};

/*
 * The recording must be open. `options`, which may be NULL, are those that its plans were made
 * with. The recording's stream owns the recorder, because events borrow names from it.
 */
struct recorder *recorder_new(struct recording *recording, const struct plan_options *options);

/* The set must have its final names, and outlive the run. */
void recorder_add_events(struct recorder *recorder, const struct event_set *set,
                         const struct subscription *subscription);
/* If an event is added twice, the later subscription counts. */
bool recorder_add_existing(struct recorder *recorder, const struct existing_event *event,
                           const struct subscription *subscription, GError **error);
/* Adds one of very many probes. With tracefs, none of its captures may be behind a pointer. */
void recorder_add_one_of_many(struct recorder *recorder, const struct site *site,
                              const struct subscription *subscription);
/* If the overhead limit removes the probes of `needed`, it removes those of `function` too. */
void recorder_note_need(struct recorder *recorder, const char *function, const char *needed);
/* Adds a site that belongs to no event set, under its function's name. It must outlive the run. */
void recorder_add_site(struct recorder *recorder, const struct site *site,
                       const struct subscription *subscription);
/* Records the model's captures at the entry or the return of each function. This needs BPF. */
void recorder_add_function_set(struct recorder *recorder, const struct site *model,
                               const struct function_set *functions,
                               const struct subscription *subscription);
/* Gives a child that shares its parent's memory the same `space` in its events. */
void recorder_follow_shared_memory(struct recorder *recorder);

/* Records until the workload ends or the sink closes, and fills in the recording's result. */
bool recorder_run(struct recorder *recorder, struct event_sink *sink,
                  const struct run_options *options, GError **error);
/* The tag that a hit was subscribed with. The subscription must have had no `site`. */
const void *tag_of_hit(const struct event *hit);
/* Adds the names to the frames of a subscription that `defers_names`. */
GArray *frames_with_names(const GArray *frames, unsigned depth);
