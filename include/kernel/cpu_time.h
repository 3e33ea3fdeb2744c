/* CPU time that has been used so far, in nanoseconds, in user space and in the kernel. */
#pragma once

#include "base/base.h"

/* By all the threads of a process. False if it is gone. */
bool cpu_time_of_process(int pid, uint64_t *time);
/* By this process's children that have been waited for, and by theirs. */
uint64_t cpu_time_of_children(void);
/* By all tasks and interrupts, on all CPUs. */
uint64_t cpu_time_of_machine(void);
