/*
 * Finds out whether a kernel probe has fired in an interrupt, from the kernel's preempt count. An
 * interrupt borrows the current task, but its work is not that task's.
 */
#pragma once

#include "emit_probe.h"

/* Fills in the host's `preempt_count` from BTF. */
void host_find_preempt_count(struct host *host);
/*
 * Loads R0 with a number that is 0 in the task's own context, and that differs for each nesting of
 * softirqs, hardirqs and NMIs. It is always 0 if the host's preempt count is not known. `buffer` is
 * a word that it may clobber.
 */
void emit_interrupt_level(struct assembly *code, const struct host *host, const struct probe *probe,
                          struct cell buffer);
