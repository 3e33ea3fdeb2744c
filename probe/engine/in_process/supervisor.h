/*
 * The supervisor is a process that follows the command and its descendants with ptrace. It patches
 * each program before that runs, and gives each thread its slot. As a process of its own, it keeps
 * the command going while cprobe is stopped. It lets go of the command when its socket closes.
 */
#pragma once

#include "loading.h"

struct supervisor {
    int pid, socket;
    struct report_queue *reports;
};

/* Returns once the command is traced. */
bool supervisor_start(struct supervisor *supervisor, struct supervision supervision,
                      GError **error);
/* Any thread may call this. The socket and the reports can still be read afterwards. */
void supervisor_stop(struct supervisor *supervisor);
void supervisor_clear(struct supervisor *supervisor);
