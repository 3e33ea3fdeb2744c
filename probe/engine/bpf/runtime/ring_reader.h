/* From the ring's records to hits, in time order with what the tracefs engine has. */
#pragma once

#include "maps.h"

struct delivery_options {
    struct engine *tracefs_engine;
    struct maps *maps;
    const struct host *host;
    const GPtrArray *probes; /* struct probe, by number */
    uint64_t sample_registers;
};

bool delivery_take_memory(struct memory_budget *budget, GError **error);
struct delivery *delivery_new(const struct delivery_options *options);
void delivery_free(struct delivery *delivery);

/* As the engine's operations of the same names. */
int delivery_descriptor(const struct delivery *delivery);
void delivery_drain(struct delivery *delivery, const struct hit_sink *sink);
void delivery_finish(struct delivery *delivery, const struct hit_sink *sink);
