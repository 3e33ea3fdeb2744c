/* Finds and reads an object that exists already, in a running process or in the kernel. */
#pragma once

#include "../compile/host_kernel.h"
#include "kernel/core_memory.h"

struct present_memory {
    int pid;                        /* 0 for the kernel */
    const struct core_memory *core; /* for the kernel */
};

/* Returns whether all the bytes were read. */
bool present_memory_read(struct present_memory memory, uint64_t address, void *bytes, size_t size);
/* Finds where a process has loaded the program. It fails if it has not. */
bool present_bias(int pid, const struct target *program, uint64_t *bias, GError **error);

struct present_place {
    struct present_memory memory;
    struct host *host;
    const struct target *target;
    uint64_t bias; /* of a program */
};

/* Evaluates a tree that has no registers. It fails if a pointer on the way cannot be read. */
bool present_address(const struct present_place *place, const struct expr *tree, uint64_t *address);
