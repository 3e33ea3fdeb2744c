/*
 * Pairs each thread's entries with its exits, by the address of the frame. `calls`, `lines` and
 * `graph` all follow their calls with this.
 *
 * Stacks grow down, so a call whose frame is not above a new one has ended, whether or not it
 * returned. That fails only where a thread changes stacks, as for an interrupt or a signal.
 */
#pragma once

#include "../hits/thread_spans.h"

/* A follower's calls may be larger, and then begin with this. */
struct open_call {
    struct open_span span;   /* Its key is the frame, and its kind is the function. */
    uint64_t return_address; /* 0 if it is not known */
    uint64_t start_time;
    const struct event_site *site;
};

/* How control came to a function's start, while a call with that frame was open. */
enum arrival { ARRIVAL_BY_CALL, ARRIVAL_BY_TAIL_CALL, ARRIVAL_BY_LOOP };

struct call_observer {
    /* If it is NULL, every arrival is by a call. */
    enum arrival (*arrival)(const void *open_function, const void *new_function);
    /* The call is its thread's innermost. The event is its return, which lacks only the result. */
    void (*ended)(void *state, struct open_call *call, struct event *event);
    void *state;
};

typedef struct call_follower {
    struct span_table *calls;
    struct call_observer observer;
} CallFollower;

struct call_follower *call_follower_new(size_t call_size, struct call_observer observer);
void call_follower_free(struct call_follower *follower);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CallFollower, call_follower_free)

struct call_entry {
    const void *function; /* any pointer that identifies the function */
    const struct event_site *site;
    uint64_t frame, return_address;
    /* A handler's stack may be anywhere, so only a call in the very same frame has ended. */
    bool is_handler;
};

/*
 * Ends the calls that this entry proves are over, and opens it. Returns NULL for a loop iteration.
 */
void *call_follower_enter(struct call_follower *follower, const struct origin *origin,
                          struct call_entry entry);
/* Returns the event of a newly entered call. The caller adds the parameters. */
struct event event_of_call(const struct open_call *call, const struct origin *origin);

/* These two return NULL if there is no such call. */
void *call_follower_innermost(const struct call_follower *follower, const struct origin *origin);
struct open_call *call_follower_find(const struct call_follower *follower,
                                     const struct origin *origin, const void *function,
                                     uint64_t frame);

/* Unwinds the calls inside this one, and then ends it and those that reached it by tail calls. */
void call_follower_leave(struct call_follower *follower, const struct origin *origin,
                         const struct open_call *call, enum call_ending ending);
/* Unwinds the thread's innermost calls whose frames lie below this address. */
void call_follower_unwind(struct call_follower *follower, const struct origin *origin,
                          uint64_t frame);
/* Unwinds the calls of a task that has exited or called exec. */
void call_follower_end_task(struct call_follower *follower, const struct origin *origin);
/*
 * Ends as unfinished each call whose exit can no longer be seen, and all the calls inside it. This
 * applies to the calls of the named functions, or to all calls if `functions` is NULL.
 */
void call_follower_abandon(struct call_follower *follower, const GPtrArray *functions);
