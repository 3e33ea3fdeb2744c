/*
 * A load is the CPU time that probes cost the tasks that hit them.
 *
 * Most of it goes to the trap, which no kernel counter includes. So engines count hits, each hit
 * stands for a number of traps, and the recorder measures how long a trap takes on this machine.
 */
#pragma once

#include "kernel/uprobe_trials.h"
#include "resolve/target.h"

/* The cost of some hits. A kernel probe counts as a fraction of an emulated uprobe. */
struct load {
    double emulated, stepped; /* Numbers of traps. */
    double nanoseconds;       /* Time in addition to the traps. */
};

/* The cost of one hit at an address, before any handler runs. `target` is NULL for a tracepoint. */
struct load load_of_probe(const struct target *target, uint64_t address);
/* The cost of one hit of a return probe on the function at that address. */
struct load load_of_return_probe(const struct target *target, uint64_t address);
/* The cost of one entry or return of a function that ftrace hooks. */
struct load load_of_function_hook(void);
struct load load_of_watchpoint(void);
/* The extra cost for perf to unwind the kernel's stack. */
struct load load_of_kernel_stack(void);
/* The extra cost for a handler to record a few values. */
struct load load_of_handler(void);
void load_add(struct load *sum, struct load each, double count);
double load_nanoseconds(struct load load, struct trap_costs costs);

enum { RECENT_PROCESS_SLOTS = 256 };

/*
 * The processes that have had hits. A pid's low bits select a slot, which holds the pid plus one,
 * or 0 if it is empty.
 */
struct recent_processes {
    uint32_t slots[RECENT_PROCESS_SLOTS];
};

static inline void recent_processes_note(struct recent_processes *recent, int pid)
{
    __atomic_store_n(&recent->slots[(unsigned)pid % RECENT_PROCESS_SLOTS], pid + 1U,
                     __ATOMIC_RELAXED);
}

/* Moves the pids to the array of int. */
void recent_processes_take(struct recent_processes *recent, GArray *pids);

/* The loads since the last reading. An engine adds to what is here already. */
struct load_reading {
    struct load *groups;  /* Indexed by the `group` of a struct watch. */
    GArray *pids;         /* int: the processes that had hits, as far as they are known. */
    bool is_machine_wide; /* Some of the hits may have been in any task. */
};

/*
 * Whether a site that belongs to these groups (unsigned) must stay. `is_off` has a flag for each
 * group.
 */
bool any_group_is_on(const GArray *groups, const bool *is_off);
