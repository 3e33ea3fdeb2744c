/* The time that one thread or goroutine has spent in probes, as estimated from its hits. */
#pragma once

#include "stream/event.h"

/* It starts as zero. */
struct probe_clock {
    uint64_t total;
    uint64_t last_time, last_cost;
};

/*
 * Takes a hit, and returns the total up to it. The difference of two totals is the overhead between
 * those hits. No hit is charged more than the time until the next, so that never exceeds a
 * duration.
 */
static inline uint64_t probe_clock_advance(struct probe_clock *clock, const struct origin *origin)
{
    if (origin->time <= clock->last_time)
        return clock->total;
    clock->total += MIN(clock->last_cost, origin->time - clock->last_time);
    clock->last_time = origin->time;
    clock->last_cost = origin->probe_cost;
    return clock->total;
}
