/*
 * Finds the objects that were allocated and not freed, and groups them by their stacks.
 *
 * An allocator's hits have further fields. A free may have `destroyed_heap`, `deleted_heap` or
 * `default_heap` in place of its key, as resolve/allocators.h describes. An allocation has its
 * `duration`, and may have a `heap` or else `in_default_heap`.
 */
#pragma once

#include "analyze/growth.h"
#include "stream/event_stream.h"

struct leak_group {
    struct growing_row size;   /* It counts the objects, and sums their bytes. */
    const struct stack *stack; /* that of its first object */
    uint64_t replaced;         /* the objects whose key was allocated again while they were live */
};

struct leak_report {
    GPtrArray *groups;   /* struct leak_group; the usual order is by growth, and then by size */
    GPtrArray *replaced; /* the groups that have replaced objects, those with the most first */
    bool has_sizes, has_kernel_objects;
    /* These count the objects that are left out. */
    uint64_t too_young, ended_by_exec;
    uint64_t doubts; /* the events that were unreadable, or that must have been missed */
};

/* The stream must have all its sites. The result lasts as long as the stream. */
struct leaks *leaks_new(const struct event_stream *stream);
void leaks_take(struct leaks *leaks, const struct event *event);
/* The report is valid until the next event or report. */
struct leak_report leaks_report(struct leaks *leaks, const struct leak_request *request);
