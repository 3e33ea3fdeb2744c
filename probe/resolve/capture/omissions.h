/* Collects the values that could not be captured at a spec's sites, and reports them. */
#pragma once

#include "arguments.h"

typedef struct omission_tally OmissionTally;

struct omission_tally *omission_tally_new(void);
void omission_tally_free(struct omission_tally *tally);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OmissionTally, omission_tally_free)

/* `omissions` holds struct site_omission. */
void omission_tally_add_site(struct omission_tally *tally, const struct place *place,
                             const GArray *omissions);
/* Fills in the plan's omissions and warns of them. An argument that no site has is an error. */
bool omission_tally_report(struct omission_tally *tally, struct plan *plan,
                           const struct plan_request *request, GError **error);
