/* What the events of the sites from allocator_sites_find() do to a table of leaks. */
#pragma once

#include "analyze/leaks.h"

/* These two are false if a value that matters was not read. */
bool allocator_note_entry(struct leaks *leaks, const struct event *event);
bool allocator_note_return(struct leaks *leaks, const struct event *event);
