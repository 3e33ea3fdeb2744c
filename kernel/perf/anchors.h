/*
 * Stops the kernel from swapping perf events between tasks.
 *
 * When it switches between two tasks that inherited the same events, the kernel saves time by
 * swapping their event contexts. A uprobe is armed only for the tasks that its events were created
 * for, so once one of the two exits, the other silently loses its probes. Since Linux 6.12 an event
 * can disable the swap. Before that, each task needs an event that is not inherited, called an
 * anchor here. A thread gives one to each new task. It is in time unless that task starts another
 * within a fraction of a millisecond.
 */
#pragma once

#include "base/base.h"

/* `threads` (int) are the tasks that are traced at the start. */
struct anchors *anchors_start(const GArray *threads);
/* Returns how many tasks were started by a task that had no anchor yet. */
uint64_t anchors_stop(struct anchors *anchors);
/* Returns an upper bound on the kernel memory that anchors use for this many threads. */
size_t anchors_bytes(size_t threads);
