/*
 * The parameters of open calls, for an engine that cannot itself join a return with its entry.
 *
 * The probes see only some of a thread's calls, so a frame's address does not show that other calls
 * have ended: the thread may have changed stacks. A call stays until it returns, until its function
 * is called again in the same frame, or until its thread ends.
 */
#pragma once

#include "binding.h"
#include "record/recording.h"
#include "thread_spans.h"

struct saved_call {
    struct open_span span; /* Its key is the frame, and its kind the entry's struct binding. */
    uint64_t time;
    struct datum *parameters; /* from data_copy(); NULL if the call has failed the condition */
    int tid;
    bool is_inherited; /* Its entry was in the process that forked this one. */
    bool has_ended;    /* Its thread has exited, so it will never return. */
};

struct saved_calls {
    struct span_table *table;
    struct recording_result *result; /* Its accounts count the calls that never return. */
};

struct span_table *saved_calls_table_new(void);
/* Returns the new call, without its parameters; or NULL if the table is full. */
struct saved_call *saved_calls_open(const struct saved_calls *calls, const struct origin *origin,
                                    const struct binding *entry, uint64_t frame);
/* Returns the call of that entry in that frame, or NULL. */
struct saved_call *saved_calls_find(const struct saved_calls *calls, const struct origin *origin,
                                    const struct binding *entry, uint64_t frame);
/* A forked child returns from its parent's calls, and an exit or an exec ends a program's calls. */
void saved_calls_note(const struct saved_calls *calls, const struct task_note *note);
/* Counts the calls that are still open. */
void saved_calls_finish(const struct saved_calls *calls);
