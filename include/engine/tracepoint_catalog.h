/* Describes the tracepoints in tracefs to the planner, which cannot read tracefs itself. */
#pragma once

#include "engine/existing_events.h"
#include "resolve/tracepoints.h"

/* The arena owns the result. The fields' labels are valid for as long as `events` is. */
struct tracepoint_catalog *tracepoint_catalog_new(struct arena *arena,
                                                  const struct tracefs *tracefs,
                                                  struct existing_events *events);
/* Does the same with a tracefs of its own, for a command that records nothing. */
const struct tracepoint_catalog *tracepoint_catalog_open(struct arena *arena, GError **error);
