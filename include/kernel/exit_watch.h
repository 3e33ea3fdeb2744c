/*
 * Learning that processes have ended, and by what signal, without being their parent.
 *
 * /proc shows the status only until the parent has waited. From Linux 6.15 on a pidfd keeps it.
 * On earlier kernels it comes from the process connector, which serves only the first namespaces.
 */
#pragma once

#include "base/base.h"

struct killed_process {
    int pid, signal;
};

struct exit_watch *exit_watch_new(void);
void exit_watch_free(struct exit_watch *watch);
/* False with errno set. */
bool exit_watch_add(struct exit_watch *watch, int pid);
/* It is readable when exit_watch_update() has something to do. */
int exit_watch_descriptor(const struct exit_watch *watch);
/* Appends a struct killed_process for each that a signal has ended since the last call. */
void exit_watch_update(struct exit_watch *watch, GArray *killed);
/* As of the last update. With 0, whether they all have. */
bool exit_watch_has_ended(const struct exit_watch *watch, int pid);
/* Waits at most so long for one of them to end, and returns whether it has. */
bool exit_watch_await(const struct exit_watch *watch, int pid, int milliseconds);
