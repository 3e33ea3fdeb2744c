/* The probes that the kernel lists, as -l and -d see them. */
#pragma once

#include "resolve/listing.h"
#include "spec/filter.h"
#include "tracefs/probes.h"

/* For each matching event that may be deleted, an array that borrows its struct listed_probes. */
GPtrArray *deletable_events(const GPtrArray *probes, const struct filter *filter);
/* As probe_origin_of(). */
struct probe_origin listed_probe_origin(struct targets *targets, const struct listed_probe *probe);
