/*
 * Keeping each task's perf events its own.
 *
 * When it switches between two tasks whose events are all inherited alike, the kernel saves time by
 * swapping the events. A uprobe is armed only for the tasks that its events were made for, so once
 * one of the two exits, the other loses its probes without a word. Since 6.12 an event can forbid
 * the swap. Before, it takes an event that is not inherited: an anchor. A thread here gives one to
 * each new task, in time unless that task starts another within a fraction of a millisecond.
 */
#pragma once

#include "base/base.h"

/* `threads` (int) are the first tasks. */
struct anchors *anchors_start(const GArray *threads);
/* Returns how many tasks were started by one that had no anchor yet. */
uint64_t anchors_stop(struct anchors *anchors);
/* The most kernel memory that they take for so many threads. */
size_t anchors_bytes(size_t threads);
