/* Creates the maps that a run's programs share, sized for its probes and its memory budget. */
#pragma once

#include "../compile/emit_probe.h"

struct maps {
    int descriptors[MAP_COUNT]; /* -1 for a map that is not needed. */
    struct control *control;
    size_t control_bytes;
    struct probe_counters *counters;
    size_t counters_bytes;
    size_t span_bytes; /* The size of a value of MAP_SPANS. */
    struct bpf_ring ring;
};

/*
 * Chooses the sizes within the budget. It comes before compilation, as the code depends on them.
 * `probes` holds struct probe.
 */
bool maps_choose_sizes(struct host *host, const GPtrArray *probes,
                       const struct attachment *attachment, GError **error);
/* Creates the maps, after compilation. They must be closed even if this fails. */
bool maps_open(struct maps *maps, const struct host *host, const GPtrArray *probes,
               const struct attachment *attachment, GError **error);
void maps_close(struct maps *maps);
