/*
 * Removes the spans whose owner has ended from the span table, and counts them. The BPF programs
 * never evict a span, so those would otherwise fill the table.
 */
#pragma once

#include "maps.h"

struct span_sweeper {
    const struct maps *maps; /* NULL if there is nothing to sweep. */
    const GPtrArray *probes; /* struct probe, indexed by number */
    bool shares_pids;        /* If this is false, the owners' ids mean nothing in this process. */
    int64_t next_sweep;
};

enum sweep_kind {
    SWEEP_PERIODIC, /* Drops and counts the spans of ended tasks, unless that was done recently. */
    SWEEP_FINAL,    /* Counts all remaining spans, after the programs have stopped. */
    SWEEP_DISCARD,  /* Drops the spans of all calls without counting them. */
};

void spans_sweep(struct span_sweeper *sweeper, enum sweep_kind kind);
