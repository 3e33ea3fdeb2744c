#pragma once

#include "maps.h"

/* Whether the kernel's table should be emptied now, before it fills up. */
bool tallies_are_crowded(const struct maps *maps, const struct host *host);
/* Delivers and forgets the tallies of all periods so far. `probes` holds struct probe, by number.
 */
void tallies_collect(const struct maps *maps, const struct host *host, const GPtrArray *probes,
                     const struct hit_sink *sink);
