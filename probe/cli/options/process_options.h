/* Chooses the running processes to record, for -p and --children. */
#pragma once

#include "record/workload.h"

/* Takes the value of one -p, which may be a list. */
bool processes_take_option(const char *value, GArray *pids, GError **error);
/* For --children: adds the descendants of those in `pids`. */
bool processes_add_descendants(GArray *pids, GError **error);
/* Lists the existing descendants that may not be recorded. Call it after arming the probes. */
void say_unrecorded_children(const struct workload_options *options);
