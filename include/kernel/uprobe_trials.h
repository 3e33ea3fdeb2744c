/*
 * Measures how the running kernel handles uprobes, by probing a few instructions in this process.
 */
#pragma once

#include "base/base.h"

/*
 * Linux 6.18 replaces a probed five-byte nop with a call, whose return address overwrites the red
 * zone. This also returns true if the test cannot run, for example without root.
 */
bool kernel_turns_nops_into_calls(void);

/* The cost of one uprobe hit in nanoseconds, not counting any handler. */
struct trap_costs {
    uint64_t emulated; /* on an instruction that the kernel emulates */
    uint64_t stepped;  /* on one that it single-steps, which takes a second trap */
};

/*
 * Returns the mean costs, measured over `nanoseconds` of CPU time. The kernel needs some tens of
 * milliseconds more to place and remove the probes. Without uprobes, it returns typical figures.
 */
struct trap_costs kernel_trap_costs(uint64_t nanoseconds);
/*
 * Works like kernel_trap_costs() with half of the kernel's overhead. It measures only the
 * single-stepped hit, and scales that to estimate the emulated one.
 */
struct trap_costs kernel_rough_trap_costs(uint64_t nanoseconds);
