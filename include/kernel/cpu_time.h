/* CPU time used so far. Each figure is user time plus system time, in nanoseconds. */
#pragma once

#include "base/base.h"

/* Gets the total of all the threads of a process. Returns false if the process is gone. */
bool cpu_time_of_process(int pid, uint64_t *time);
/* Returns the total of this process's reaped children, including the children that they reaped. */
uint64_t cpu_time_of_children(void);
/* Returns the total of all tasks and interrupts, on all CPUs. */
uint64_t cpu_time_of_machine(void);
