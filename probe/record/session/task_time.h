/* Measures the CPU time of the tasks that hit probes. Overhead is a share of this time. */
#pragma once

#include "engine/loads.h"

typedef struct task_time TaskTime;

/* `pid` is a process that always counts, or 0. */
struct task_time *task_time_new(int pid);
void task_time_free(struct task_time *tasks);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TaskTime, task_time_free)

/*
 * Returns the CPU nanoseconds since the last call, for the processes in this reading and in recent
 * ones. It falls back to the whole machine's time if some are unknown, there are too many, or one
 * has just started or ended.
 */
uint64_t task_time_take(struct task_time *tasks, const struct load_reading *reading);
