/* Making a site's values fit in one probe. */
#pragma once

#include "arguments.h"

/*
 * Moves captures to `omissions` (struct site_omission) until the engine has room for the rest. The
 * largest go first, and those that the spec names go last, and only from a recording. Extra
 * arguments stay.
 */
void site_fit_captures(struct site *site, const struct plan_request *request, GArray *omissions);
