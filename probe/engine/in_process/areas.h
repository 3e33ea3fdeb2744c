/* Lays out an area's rings, and hands out its slots. */
#pragma once

#include "stub.h"

/* A stub waits this long for a cprobe that reads nothing. */
#define PATIENCE_NANOSECONDS UINT64_C(2000000000)

/* The first threads get the largest rings. Each ring is followed by room for one more record. */
struct ring_sizes {
    size_t first; /* a power of two */
    size_t largest_record;
};

struct ring_place {
    size_t offset, bytes;
};

/* For SLOT_COUNT, the offset is the size of the area. */
struct ring_place ring_place_of(struct ring_sizes sizes, unsigned slot);

/* The supervisor's handle of an area. It is a GLib reference-counted box. */
struct area_owner {
    struct shared_area *shared; /* without the rings */
    uint64_t address;           /* in the traced processes */
    struct ring_sizes sizes;
    bool is_taken[SLOT_COUNT];
    uint64_t claimed_keys[SLOT_COUNT];
};

/* Returns NULL if the memory cannot be mapped. */
struct area_owner *area_owner_new(int descriptor, uint64_t address, struct ring_sizes sizes);
void area_owner_release(struct area_owner *owner);
/*
 * Returns NULL if all slots are taken. The ring may still have the records of an earlier thread,
 * and the new ones follow them.
 */
struct thread_slot *area_take_slot(struct area_owner *owner, int pid, int tid);
void area_free_slot(struct area_owner *owner, const struct thread_slot *slot);
/* The slot's address in the traced processes. */
uint64_t area_slot_address(const struct area_owner *owner, const struct thread_slot *slot);
/*
 * Replaces the slot's key, which may be 0 for none. Threads that claim the same key cannot be told
 * apart, so none of them gets it.
 */
void area_claim_key(struct area_owner *owner, const struct thread_slot *slot, uint64_t key);
/* Ends all claims to the key. */
void area_revoke_key(struct area_owner *owner, uint64_t key);
