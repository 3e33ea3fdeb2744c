/* The maps that a run's programs share, each as large as its probes need. */
#pragma once

#include "../compile/emit_probe.h"

struct maps {
    int descriptors[MAP_COUNT]; /* -1 for one that is not needed */
    struct control *control;
    size_t control_bytes;
    struct hook_load *loads;
    size_t loads_bytes;
    size_t span_bytes; /* of a value of MAP_SPANS */
    struct bpf_ring ring;
};

/* Settles the sizes, which the code depends on, within the budget. `probes` holds struct probe. */
bool maps_size_up(struct host *host, const GPtrArray *probes, const struct attachment *attachment,
                  GError **error);
/* Once the code has been emitted. They must be closed even if it fails. */
bool maps_open(struct maps *maps, const struct host *host, const GPtrArray *probes,
               const struct attachment *attachment, GError **error);
void maps_close(struct maps *maps);
