/* Summing up, over all of a spec's sites, what could not be recorded. */
#pragma once

#include "arguments.h"

typedef struct gap_tally GapTally;

struct gap_tally *gap_tally_new(const struct spec *spec);
void gap_tally_free(struct gap_tally *tally);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GapTally, gap_tally_free)

void gap_tally_add_site(struct gap_tally *tally, const struct place *place,
                        const GArray *omissions);
/* Fills in the plan's gaps and warns of them. An argument that no site has is an error. */
bool gap_tally_report(struct gap_tally *tally, struct plan *plan, GPtrArray *warnings,
                      GError **error);
