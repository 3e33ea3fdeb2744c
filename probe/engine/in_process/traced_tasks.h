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
/* Lets go of the new tasks whose parents were killed before they could report them. */
void traced_tasks_release_orphans(struct traced_tasks *tasks);
