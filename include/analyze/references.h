/*
 * Balances each object's gets against its puts, and keeps the call stacks of both.
 *
 * An object ends when its balance returns to zero, so a later get at its address starts a new one.
 * A later put continues the old object instead, because it is one put too many. If the stream has
 * allocations, each starts an object with one reference. A free ends an object at any balance.
 *
 * A rejected event changes the balance too, but an object is listed only for one that is not.
 */
#pragma once

#include "analyze/growth.h"
#include "stream/event_stream.h"

enum object_ending {
    OBJECT_NOT_ENDED,
    OBJECT_FREED,
    OBJECT_REALLOCATED, /* Its key was allocated again, and no free was seen. */
};

struct stack_count {
    const struct stack *stack;
    uint64_t count;
};

/* Both arrays have struct stack_counts, in the order of each stack's first hit. */
struct reference_stacks {
    GArray *gets, *puts;
};

struct unbalanced_object {
    struct datum key;
    int pid; /* 0 for the kernel */
    int64_t balance;
    uint64_t age; /* the nanoseconds since its balance was last zero */
    struct reference_stacks stacks;
};

/* Objects that have the same stacks, the same ending, and balances of the same sign. */
struct reference_group {
    struct growing_row size; /* It counts the objects, and sums their absolute balances. */
    bool has_more_puts;
    enum object_ending ending;
    GArray *objects;                /* struct unbalanced_object, the least balanced first */
    struct reference_stacks stacks; /* with the totals of the objects */
};

struct reference_report {
    GPtrArray *groups; /* struct reference_group; those with more gets usually come first */
    bool has_allocations, has_several_processes;
    /* These count the unbalanced objects that are left out. */
    uint64_t too_young, ended_by_exec, never_allocated;
    /* These count the events that are missing from the balances. */
    uint64_t unreadable, dropped;
};

/* Whether the stream has gets and puts. */
bool stream_has_references(const struct event_stream *stream);

/* The stream must have all its sites. The result lasts as long as the stream. */
struct references *references_new(const struct event_stream *stream);
void references_take(struct references *references, const struct event *event);
/* The report is valid until the next event or report. */
struct reference_report references_report(struct references *references,
                                          const struct leak_request *request);
