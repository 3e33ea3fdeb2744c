/* Adds notes about memory that a probe may read before the program has written it. */
#pragma once

#include "base/diagnostics.h"
#include "resolve/site.h"
#include "spec/spec.h"

/* Checks the site's locals, and what a parameter points to in the frame of an optimized caller. */
void note_unassigned_locals(const struct site *site, const struct spec *spec,
                            struct diagnostics *diagnostics);
