/* Which running processes a recording watches, and what it says about them. */
#pragma once

#include "record/workload.h"

/* Takes the value of one -p, which may be a list. */
bool processes_take_option(const char *value, GArray *pids, GError **error);
/* For --children: adds the descendants of those in `pids`. */
bool processes_add_descendants(GArray *pids, GError **error);
/* Once the probes are armed: says which descendants exist and may not be recorded. */
void say_unrecorded_children(const struct workload_options *options);
