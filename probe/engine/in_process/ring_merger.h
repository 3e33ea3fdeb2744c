/* Reads the rings of all threads, and merges their records in time order. */
#pragma once

#include "areas.h"

struct record_sink {
    /* The record may have anything but its size. `wait` is how long its thread waited after it. */
    void (*record)(void *state, const struct stub_record *record, size_t bytes, uint64_t wait);
    /* Reports a gap, and how many of the hits in it were events. */
    void (*lost)(void *state, uint64_t shown);
    void *state;
};

struct ring_merger *ring_merger_new(struct ring_sizes sizes, struct record_sink sink);
void ring_merger_free(struct ring_merger *merger);

/* Takes ownership of the descriptor. Returns false if the area cannot be mapped. */
bool ring_merger_add_area(struct ring_merger *merger, int descriptor);

/* Begins a round, which delivers only the records that are there now. Returns whether a ring is
 * filling. */
bool ring_merger_look(struct ring_merger *merger);
void ring_merger_deliver_until(struct ring_merger *merger, uint64_t time);
void ring_merger_end_round(struct ring_merger *merger);
/* Returns how many of the lost hits so far were those of threads without a slot. */
uint64_t ring_merger_hits_without_slot(const struct ring_merger *merger);
/* Turns the stubs off, in case the supervisor could not. */
void ring_merger_stop(struct ring_merger *merger);
