/*
 * The overhead limit. A thread of its own measures what the probes cost and takes the costliest
 * off, as the main thread may be far behind the events, or stuck writing them.
 */
#pragma once

#include "record/recording.h"

/* The name of the probes that hook all the kernel's functions at once. */
#define KERNEL_FUNCTIONS_NAME "the kernel's functions"

/* One group's events make sense only while another's probes are on. */
struct group_need {
    unsigned group, needed;
};

/* What the probes belong to. The meter calls these with its lock held. */
struct metered_probes {
    void (*measure)(void *state, struct load_reading *reading);
    bool (*withdraw)(void *state, const bool *is_off); /* as an engine's */
    void *state;
    /* const char *, interned: by group. NULL names the one that serves all the others. */
    const GPtrArray *names;
    const GArray *needs;      /* struct group_need; or NULL */
    bool can_do_without_some; /* else they all come off at once */
};

typedef struct overhead_meter OverheadMeter;

/* The probes are armed, and the workload has yet to be released. */
struct overhead_meter *overhead_meter_start(struct recording *recording,
                                            const struct workload *workload,
                                            struct metered_probes probes);
/* From any thread, once the probes have stopped and before they are removed: takes a last reading.
 */
void overhead_meter_stop(struct overhead_meter *meter);
/* After the workload has finished: enters the totals in the recording's result. */
void overhead_meter_finish(struct overhead_meter *meter);
void overhead_meter_free(struct overhead_meter *meter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OverheadMeter, overhead_meter_free)

/*
 * The nanoseconds that one such hit takes, with its handler; 0 unless the recording
 * `wants_probe_costs`. It is for the main thread, and the first call waits for the measurement.
 */
uint64_t overhead_meter_hit_cost(struct overhead_meter *meter, struct load hit);

/* While it is held, nothing is measured or withdrawn. */
GMutex *overhead_meter_lock(struct overhead_meter *meter);
/* Whether probes have come off that have not been announced. It does not wait for the lock. */
bool overhead_meter_has_news(const struct overhead_meter *meter);
/* These two need the lock. The flags are by group. */
const bool *overhead_meter_flags(const struct overhead_meter *meter);
/* The caller owns its `names`. */
struct throttling overhead_meter_take_news(struct overhead_meter *meter);

/* The share of their CPU time that probes may take from the recording's tasks; 0 for any. */
double overhead_limit_of(const struct workload_options *options);
