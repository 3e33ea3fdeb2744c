/* Reports the hits of `span` that did not become a closed span. */
#pragma once

#include "view_context.h"

void say_unpaired_hits(const struct view_context *context, const struct recording_result *result);
