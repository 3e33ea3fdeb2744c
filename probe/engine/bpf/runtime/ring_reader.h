/*
 * Decodes the ring buffer's records into hits, and merges them in time order with those of the
 * tracefs engine.
 */
#pragma once

#include "maps.h"

struct ring_reader_options {
    struct engine *tracefs_engine;
    struct maps *maps;
    const struct host *host;
    const GPtrArray *probes; /* struct probe, indexed by number. */
};

bool ring_reader_take_memory(struct memory_budget *budget, GError **error);
struct ring_reader *ring_reader_new(const struct ring_reader_options *options, GError **error);
void ring_reader_free(struct ring_reader *reader);

/* Decodes a record that has opened a span. The hit is valid until the next one is decoded. */
const struct hit *ring_reader_decode_opening(struct ring_reader *reader, struct bytes record);

/* These implement the engine's operations of the same names. */
int ring_reader_descriptor(const struct ring_reader *reader);
void ring_reader_drain(struct ring_reader *reader, const struct hit_sink *sink);
bool ring_reader_is_filling(struct ring_reader *reader);
/* Returns the time up to which all records have been delivered. */
uint64_t ring_reader_drain_until(struct ring_reader *reader, uint64_t limit,
                                 const struct hit_sink *sink);
void ring_reader_finish(struct ring_reader *reader, const struct hit_sink *sink);
