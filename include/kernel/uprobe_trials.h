/* What the running kernel does with a uprobe, learnt by probing a scrap of code in this process. */
#pragma once

#include "base/base.h"

/*
 * Linux 6.18 replaces a probed five-byte nop with a call, whose return address overwrites the red
 * zone. True too if that cannot be tried, as without root.
 */
bool kernel_turns_nops_into_calls(void);

/* The nanoseconds that a hit takes before any handler runs. */
struct trap_costs {
    uint64_t emulated; /* on an instruction that the kernel emulates */
    uint64_t stepped;  /* on one that it steps, which takes a second trap */
};

/* The mean of as many hits as take that much CPU time. The kernel needs some tens of milliseconds
 * besides. Typical figures stand in if it has no uprobes. */
struct trap_costs kernel_trap_costs(uint64_t nanoseconds);
/* The same in half of the kernel's time: only the costlier hit is tried, and the other is scaled.
 */
struct trap_costs kernel_rough_trap_costs(uint64_t nanoseconds);
