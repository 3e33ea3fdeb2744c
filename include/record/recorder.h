/* One time-ordered stream of events, from probes that last for the run and from existing events. */
#pragma once

#include "record/recording.h"
#include "record/subscription.h"
#include "stream/event.h"

/* All but `event` may be NULL. */
struct event_sink {
    /* False ends the recording, as it does from `pause`, which is called between batches. */
    bool (*event)(void *state, const struct event *event);
    bool (*pause)(void *state);
    /* Events may be missing here; `lost` tells later how many. */
    void (*broken)(void *state);
    void (*lost)(void *state, uint64_t count);
    /* Those probes have no more events. */
    void (*throttled)(void *state, const struct throttling *throttling);
    /* A thread has exited, or replaced its program. */
    void (*task_ended)(void *state, const struct origin *origin);
    /* An exec has replaced this address space, which events have as their `space`. */
    void (*space_replaced)(void *state, unsigned space);
    /* A process has mapped code. This is told only if some event has a stack. */
    void (*code_mapped)(void *state, const struct task_note *note);
    /* For tallied subscriptions. The event has only its name and the keys. */
    void (*tally)(void *state, const struct event *event, const struct tally *tally);
    void (*untallied)(void *state, uint64_t count);
    /* Called after each `period` of microseconds, if that is not 0, and at the end. */
    void (*period_ended)(void *state);
    int64_t period;
    bool can_do_without_some; /* of its probes; else the overhead limit takes all off at once */
    void *state;
};

typedef struct recorder Recorder;

/* The recording must be open. `options`, which may be NULL, are those that its plans were made
 * with. */
struct recorder *recorder_new(struct recording *recording, const struct plan_options *options);
void recorder_free(struct recorder *recorder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Recorder, recorder_free)

/* The set must have settled names, and outlive the recorder. */
void recorder_add_events(struct recorder *recorder, const struct event_set *set,
                         const struct subscription *subscription);
/* Given twice, the later subscription counts. */
bool recorder_add_existing(struct recorder *recorder, const struct existing_event *event,
                           const struct subscription *subscription, GError **error);
/* One of very many probes. With tracefs, none of its captures is behind a pointer. */
void recorder_add_one_of_many(struct recorder *recorder, const struct site *site, const void *tag);
/* If the overhead limit takes off those of `needed`, those of `function` come off too. */
void recorder_note_need(struct recorder *recorder, const char *function, const char *needed);
/* A site that belongs to no event set, and must outlive the recorder. It goes by its function. */
void recorder_add_site(struct recorder *recorder, const struct site *site,
                       const struct subscription *subscription);
/* The model's captures at the entry or the return of each. It takes the BPF engine. */
void recorder_add_function_set(struct recorder *recorder, const struct site *model,
                               const struct function_set *functions, const void *tag);
/* Makes `space` in events the same for a child that shares its parent's memory. */
void recorder_follow_shared_memory(struct recorder *recorder);

/* Sets the recording's result. */
bool recorder_run(struct recorder *recorder, const struct event_sink *sink, GError **error);
/* The stack of an event that `defers_names`, as it would else have been. Its recorder must live. */
GArray *stack_with_names(const GArray *stack, unsigned depth);
