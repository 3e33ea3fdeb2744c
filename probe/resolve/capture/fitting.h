/* Drops values until a site fits in one probe. */
#pragma once

#include "arguments.h"

/* Moves captures to `omissions` (struct site_omission) until the rest fit the engine's limit. The
 * largest are dropped first. Captures that the spec names are dropped last, and only from a
 * recording. Extra arguments are never dropped. */
void site_fit_captures(struct site *site, const struct plan_request *request, GArray *omissions);
