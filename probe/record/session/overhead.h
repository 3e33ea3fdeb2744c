/*
 * The overhead limit. A separate thread measures what the probes cost, and removes the most
 * expensive ones. The main thread cannot do that, since it may be far behind the events, or blocked
 * on the output.
 */
#pragma once

#include "record/recording.h"

/* The name of the probes that hook all the kernel's functions at once. */
#define KERNEL_FUNCTIONS_NAME "the kernel's functions"

/* The events of `group` are valid only while the probes of `needed` are in place. */
struct group_need {
    unsigned group, needed;
};

/* The probes to measure. The meter holds its lock while it calls these functions. */
struct metered_probes {
    void (*measure)(void *state, struct load_reading *reading);
    bool (*withdraw)(void *state, const bool *is_off); /* as in an engine's operations */
    void *state;
    /* The interned name of each group. The group of shared helper probes has NULL. */
    const GPtrArray *names;
    const GArray *needs;      /* struct group_need; or NULL */
    unsigned serving_group;   /* a named group that is of no use by itself; or 0 */
    bool can_do_without_some; /* If false, all probes are removed at once. */
};

typedef struct overhead_meter OverheadMeter;

/* Call this after arming the probes, and before releasing the workload. */
struct overhead_meter *overhead_meter_start(struct recording *recording,
                                            const struct workload *workload,
                                            struct metered_probes probes);
/* Takes a last reading. Any thread may call it, between stopping and removing the probes. */
void overhead_meter_stop(struct overhead_meter *meter);
/* Stores the totals in the recording's result. The workload must have finished. */
void overhead_meter_finish(struct overhead_meter *meter);
void overhead_meter_free(struct overhead_meter *meter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OverheadMeter, overhead_meter_free)

/*
 * Returns the cost of one such hit and its handler in nanoseconds, or 0 unless the recording
 * `wants_probe_costs`. Only the main thread may call it. The first call waits for the measurement.
 */
uint64_t overhead_meter_hit_cost(struct overhead_meter *meter, struct load hit);

/* While this lock is held, the meter neither measures nor removes probes. */
GMutex *overhead_meter_lock(struct overhead_meter *meter);
/* Whether the meter has removed probes since the last report. It does not take the lock. */
bool overhead_meter_has_news(const struct overhead_meter *meter);
/* These two need the lock. There is a flag for each group, set if it has been removed. */
const bool *overhead_meter_flags(const struct overhead_meter *meter);
/* The caller owns the result's `names`. */
struct throttling overhead_meter_take_news(struct overhead_meter *meter);

/* Returns the share of the tasks' CPU time that probes may take, or 0 for no limit. */
double overhead_limit_of(const struct workload_options *options);
/* Also flags each group that needs a flagged one. `needs` has struct group_needs, or is NULL. */
void groups_spread_removal(const GArray *needs, bool *is_off);
