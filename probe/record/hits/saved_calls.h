/*
 * The table of open calls, for an engine that cannot itself join a return with its entry.
 *
 * The probes see only some of a thread's calls, so a frame's address does not show that other calls
 * have ended: the thread may have changed stacks. A call stays until it returns, until its function
 * is called again in the same frame, or until its thread ends. A full table takes no more.
 */
#pragma once

#include "binding.h"
#include "stream/event.h"

struct saved_call {
    const struct binding *entry;
    uint64_t frame;
    uint64_t time;
    struct datum *parameters; /* from data_copy(); NULL if the call has failed the condition */
    int pid, tid;
    bool is_inherited; /* Its entry was in the process that forked this one. */
    bool has_ended;    /* Its thread has, so it will never return. */
};

/* It is told of each call that leaves the table without having returned. */
typedef void unreturned_handler(void *state, const struct saved_call *call);

struct saved_calls *saved_calls_new(size_t most, unreturned_handler *handler, void *state);
void saved_calls_free(struct saved_calls *calls);

/* It takes the parameters. False if the table is full. */
bool saved_calls_add(struct saved_calls *calls, const struct origin *origin,
                     struct saved_call call);
/* The call of that entry in that frame, for the caller to free; or NULL. */
struct saved_call *saved_calls_take(struct saved_calls *calls, const struct origin *origin,
                                    const struct binding *entry, uint64_t frame);
void saved_call_free(void *call);
typedef struct saved_call SavedCall;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SavedCall, saved_call_free)

/* How many frames above this one have a call of the thread's program. */
unsigned saved_calls_count_outer_frames(const struct saved_calls *calls,
                                        const struct origin *origin, uint64_t frame);
/* A forked child returns from its parent's calls, and an exit or an exec ends a program's calls. */
void saved_calls_note(struct saved_calls *calls, const struct task_note *note);
/* Forgets all calls, without telling of them. */
void saved_calls_forget(struct saved_calls *calls);
/* Tells of the calls that are left. */
void saved_calls_finish(struct saved_calls *calls);
