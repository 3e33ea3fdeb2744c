/* The probes that the kernel lists in tracefs, for -l and -d. */
#pragma once

#include "resolve/listing.h"
#include "spec/filter.h"
#include "tracefs/probes.h"

/*
 * Returns one array of struct listed_probe for each matching event that may be deleted. The arrays
 * borrow their elements.
 */
GPtrArray *deletable_events(const GPtrArray *probes, const struct filter *filter);
/* Maps a listed probe back to its source, with probe_origin_of(). */
struct probe_origin listed_probe_origin(struct targets *targets, const struct listed_probe *probe);
