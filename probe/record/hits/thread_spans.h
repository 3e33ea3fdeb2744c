/* Span tables whose owners are threads and goroutines, and whose keys are frames. */
#pragma once

#include "kernel/sampler.h"
#include "stream/event.h"
#include "stream/spans.h"

/* The table's `owner_size` must be at least the size of this struct. */
struct thread_spans {
    struct span_owner owner;
    struct origin latest; /* of the event that last opened or closed one of its spans */
};

/* Returns NULL if the table is full. */
void *thread_span_open(struct span_table *table, const struct origin *origin, uint64_t frame,
                       const void *kind);
/*
 * Returns the struct thread_spans that end when the origin's task exits or calls exec. Goroutines
 * outlive threads, and end with their process. The caller owns the array.
 */
GPtrArray *threads_ending_with(const struct span_table *table, const struct origin *origin);
/* For a fork, returns the parent's thread, whose open calls the child inherits. */
const struct thread_spans *thread_forked_in(const struct span_table *table,
                                            const struct task_note *note);
/* The kernel allows 64 pending return probes in a thread, and skips any deeper ones. */
bool is_too_deep_for_return_probe(const struct span_table *table, const struct origin *origin,
                                  uint64_t frame);
