/* With no vmlinux, only the running kernel can tell which functions take no kprobe. */
#pragma once

#include "resolve/target.h"

/* As function_takes_probes(). The lists are slow to read, and true is the answer where they cannot
 * be. */
bool kernel_lists_allow(const struct target *target, uint64_t address, GError **error);
