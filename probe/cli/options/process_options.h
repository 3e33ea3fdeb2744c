/* Which running processes a recording watches, and what it says about them. */
#pragma once

#include "../views/overhead_view.h"

/* Takes the value of one -p, which may be a list. */
bool processes_take_option(const char *value, GArray *pids, GError **error);
/* For --children: adds the descendants of those in `pids`. */
bool processes_add_descendants(GArray *pids, GError **error);
/* Once the probes are armed: says which descendants exist and may not be recorded. */
void say_unrecorded_children(const struct workload_options *options);
/* `killed` holds struct killed_process. */
void show_killed_processes(const GArray *killed, enum remark_format format);
