#pragma once

#include "maps.h"

/* Delivers and forgets the tallies of all periods so far. `probes` holds struct probe, by number.
 */
void tallies_collect(const struct maps *maps, const struct host *host, const GPtrArray *probes,
                     const struct hit_sink *sink);
