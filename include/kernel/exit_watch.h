/*
 * Detects that processes have exited, and which signal killed them, without being their parent.
 *
 * /proc shows the exit status only until the parent reaps the process. From Linux 6.15 on, a pidfd
 * keeps the status. On earlier kernels it comes from the netlink process connector, which works
 * only in the initial namespaces.
 */
#pragma once

#include "base/base.h"

struct killed_process {
    int pid, signal;
};

struct exit_watch *exit_watch_new(void);
void exit_watch_free(struct exit_watch *watch);
/* Returns false and sets errno on failure. */
bool exit_watch_add(struct exit_watch *watch, int pid);
/* The descriptor becomes readable when exit_watch_update() has something to do. */
int exit_watch_descriptor(const struct exit_watch *watch);
/* Appends a struct killed_process for each process that a signal has killed since the last call. */
void exit_watch_update(struct exit_watch *watch, GArray *killed);
/* Returns whether the process had exited at the last update. A `pid` of 0 asks whether all had. */
bool exit_watch_has_ended(const struct exit_watch *watch, int pid);
/* Waits up to the timeout for a watched process to exit, and returns whether it did. */
bool exit_watch_await(const struct exit_watch *watch, int pid, int milliseconds);
