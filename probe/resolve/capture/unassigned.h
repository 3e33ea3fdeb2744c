#pragma once

#include "base/diagnostics.h"
#include "resolve/site.h"
#include "spec/spec.h"

/* Notes the locals that a site records before their declarations have run. */
void note_unassigned_locals(const struct site *site, const struct spec *spec,
                            struct diagnostics *diagnostics);
