/* The supervisor's tasks, and what it does at each of their stops. */
#pragma once

#include "loading.h"

typedef struct traced_tasks TracedTasks;

struct traced_tasks *traced_tasks_new(const struct supervision *supervision);
/* Also turns the stubs off. */
void traced_tasks_free(struct traced_tasks *tasks);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TracedTasks, traced_tasks_free)

/* Takes a status from waitpid(), and lets the task go on. */
void traced_tasks_take(struct traced_tasks *tasks, int tid, int status);
/* Lets go of the tasks that wait for another, such as a parent that was killed during its fork. */
void traced_tasks_release_held(struct traced_tasks *tasks);
