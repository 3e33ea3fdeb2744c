/*
 * Checks the running kernel's kprobe blacklist and ftrace function list, when there is no vmlinux.
 */
#pragma once

#include "resolve/target.h"

/*
 * This is the fallback for function_takes_probes(). The lists are slow to read. If they cannot be
 * read, the probe is allowed.
 */
bool kernel_lists_allow(const struct target *target, uint64_t address, GError **error);
