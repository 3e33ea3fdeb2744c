/* How much memory this process could take without forcing anything out or being killed. */
#pragma once

#include "base/base.h"

struct spare_memory {
    size_t bytes;
    char *cgroup; /* the folder of the one whose limit decides, for the caller to free; or NULL */
};

/*
 * The least of the machine's available memory, and of the room under each limit of this process's
 * cgroup and its ancestors, in version 1 or 2. `root` is put before each path, and is "" but in
 * tests.
 */
struct spare_memory spare_memory_find(const char *root);
