/* Finds how much memory this process could allocate without causing swapping or an OOM kill. */
#pragma once

#include "base/base.h"

struct spare_memory {
    size_t bytes;
    /* the directory of the cgroup whose limit is tightest, or NULL; the caller frees it */
    char *cgroup;
};

/*
 * Returns the smaller of the machine's available memory and the headroom under each limit of this
 * process's cgroup and its ancestors, in cgroup v1 or v2. `root` is a prefix for every path, and is
 * "" except in tests.
 */
struct spare_memory spare_memory_find(const char *root);
