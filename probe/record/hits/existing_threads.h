/* Finds what the threads of running processes are doing, as one that never runs makes no hit. */
#pragma once

#include "dispatch.h"

/* Gives each thread of the processes (int) to the `thread_found` of the dispatcher's options. */
void existing_threads_report(const struct dispatcher *dispatcher, const GArray *pids);
