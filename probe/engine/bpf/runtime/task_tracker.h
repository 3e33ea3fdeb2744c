/*
 * The task tracker is the programs that run when tasks are created and freed. They keep the set of
 * recorded tasks in MAP_TASKS, and close a freed task's gate span. The set is not in the span
 * table, so that calls which fill that table cannot change which tasks are recorded.
 */
#pragma once

#include "../compile/emit_scope.h"

/* Attaches the programs that the scope needs, and appends their links' descriptors (int). */
bool task_tracker_start(const struct scope *scope, const int maps[static MAP_COUNT],
                        GArray *descriptors, GError **error);
/* Removes ended processes, since their pids can be reused. `map` is MAP_TASKS, or -1. */
void task_tracker_drop_ended(const struct sampler_options *options, int map);
