/*
 * Finds the system calls that a spec names. Their arguments' names and types come from the formats
 * of the "syscalls" events, because a kernel's BTF describes only a wrapper that takes pt_regs.
 */
#pragma once

#include "resolve/tracepoints.h"

/* Appends a struct site for each system call that matches. */
bool system_call_sites_add(const struct tracepoint_query *query, GArray *sites, GError **error);
/* Appends "syscall:NAME" for each system call. The array must free its strings. */
void system_call_specs_add(GPtrArray *specs);
