/*
 * After a tail call, a function returns through code that other calls use too. Such a return counts
 * only if a span is open for its thread, frame and return address. That rule can be wrong in two
 * ways (`enum return_hazard`), so the programs count the calls at risk and the run reports them.
 */
#pragma once

#include "maps.h"

/* Returns a tree that is true at the site's return if the hazard is ruled out; or NULL. */
const struct expr *return_hazard_test(struct host *host, struct arena *trees,
                                      const struct site *site, enum return_hazard hazard);
/* `probes` holds struct probe, indexed by number. */
void return_hazards_report(const struct maps *maps, const GPtrArray *probes,
                           struct diagnostics *diagnostics);
