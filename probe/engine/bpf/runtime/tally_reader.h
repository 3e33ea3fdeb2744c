/* Reads the tallies that the programs count in the kernel (see emit_tallies.c). */
#pragma once

#include "maps.h"

/* Whether the kernel's table should be emptied now, before it fills up. */
bool tallies_need_collecting(const struct maps *maps, const struct host *host);
/*
 * Delivers and deletes the tallies of all periods so far. `probes` holds struct probe, indexed by
 * number.
 */
void tallies_collect(const struct maps *maps, const struct host *host, const GPtrArray *probes,
                     const struct hit_sink *sink);
