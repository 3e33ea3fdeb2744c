/*
 * What probes cost the tasks that hit them.
 *
 * Most of that is the trap, which no counter of the kernel's includes. So engines count hits, and
 * each stands for a number of traps, whose time the recorder measures on this machine.
 */
#pragma once

#include "kernel/uprobe_trials.h"
#include "resolve/target.h"

/* A sum of hits. The kernel's probes count as fractions of an emulated uprobe. */
struct load {
    double emulated, stepped; /* traps */
    double nanoseconds;       /* besides */
};

/* A hit at an address of the target, before any handler runs. `target` is NULL for a tracepoint. */
struct load load_of_probe(const struct target *target, uint64_t address);
/* The same for a return probe on the function there. */
struct load load_of_return_probe(const struct target *target, uint64_t address);
/* The same for the entry or the return of a function that ftrace hooks. */
struct load load_of_function_hook(void);
/* What perf takes besides to walk the kernel's stack. */
struct load load_of_kernel_stack(void);
/* What a handler takes besides to record a few values. */
struct load load_of_handler(void);
void load_add(struct load *sum, struct load each, double count);
double load_nanoseconds(struct load load, struct trap_costs costs);

enum { RECENT_PROCESS_SLOTS = 256 };

/* The processes that have had hits. A slot has an id plus one, by the id's low bits; or 0. */
struct recent_processes {
    uint32_t slots[RECENT_PROCESS_SLOTS];
};

static inline void recent_processes_note(struct recent_processes *recent, int pid)
{
    __atomic_store_n(&recent->slots[(unsigned)pid % RECENT_PROCESS_SLOTS], pid + 1U,
                     __ATOMIC_RELAXED);
}

/* Moves their ids (int) to the array. */
void recent_processes_take(struct recent_processes *recent, GArray *pids);

/* What has happened since the last reading. An engine adds to all of it. */
struct load_reading {
    struct load *groups;  /* by the `group` of a struct watch */
    GArray *pids;         /* int: processes that were hit, as far as they are known */
    bool is_machine_wide; /* some of the hits may be any task's */
};

/* Whether a site that serves these groups (unsigned) must stay. `is_off` has a flag for each. */
bool any_group_is_on(const GArray *groups, const bool *is_off);
