/*
 * Upkeep of MAP_ENTRIES, the table of open calls. The programs never evict from it, so what a call
 * saved stays until it returns, or until its function is called again in the same frame. The calls
 * of tasks that have ended are taken out from here.
 */
#pragma once

#include "maps.h"

struct open_calls {
    const struct maps *maps;
    const GPtrArray *probes; /* struct probe, by number */
    bool shares_pids;        /* Otherwise the keys have ids that mean nothing to cprobe. */
    int64_t next_sweep;
};

/* Drops and counts the calls of tasks that have ended, unless it has done so a moment ago. */
void open_calls_sweep(struct open_calls *calls);
/* Once the programs have stopped: counts all the calls that are left. */
void open_calls_finish(struct open_calls *calls);
/* Drops all calls, without counting them. */
void open_calls_forget(struct open_calls *calls);
