/* The CPU time of the tasks that probes have hit, which is what their cost is a share of. */
#pragma once

#include "engine/loads.h"

typedef struct task_time TaskTime;

/* `pid` is a process that always counts, or 0. */
struct task_time *task_time_new(int pid);
void task_time_free(struct task_time *tasks);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TaskTime, task_time_free)

/*
 * The nanoseconds since the last call, of the processes in this reading and in recent ones. The
 * whole machine's stand in when those are not all known, are too many, or have just come or gone.
 */
uint64_t task_time_take(struct task_time *tasks, const struct load_reading *reading);
