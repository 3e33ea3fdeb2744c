#include "areas.h"

#include "reports.h"

#include <sys/mman.h>

struct ring_place ring_place_of(struct ring_sizes sizes, unsigned slot)
{
    static const struct {
        unsigned slots, divisor;
    } classes[] = {{.slots = 2, .divisor = 1},
                   {.slots = 14, .divisor = 4},
                   {.slots = SLOT_COUNT, .divisor = 64}};
    /* A thread waits until half of its ring is free, and its record must then fit. */
    size_t least = (size_t)2 << g_bit_storage(sizes.largest_record - 1);
    size_t spare = (sizes.largest_record + SLOT_BYTES - 1) / SLOT_BYTES * SLOT_BYTES;
    struct ring_place place = {.offset = sizeof(struct shared_area)};

    for (size_t i = 0;; slot -= classes[i++].slots) {
        place.bytes = MAX(sizes.first / classes[i].divisor, least);
        place.offset += MIN(slot, classes[i].slots) * (place.bytes + spare);
        if (slot < classes[i].slots)
            return place;
    }
}

struct area_owner *area_owner_new(int descriptor, uint64_t address, struct ring_sizes sizes)
{
    struct shared_area *shared =
        mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (shared == MAP_FAILED)
        return NULL;
    struct area_owner *owner = g_rc_box_new0(struct area_owner);

    owner->shared = shared;
    owner->address = address;
    owner->sizes = sizes;
    shared->deadline = monotonic_nanoseconds() + PATIENCE_NANOSECONDS;
    shared->is_on = true;
    return owner;
}

static void abandon(void *data)
{
    struct shared_area *shared = ((struct area_owner *)data)->shared;

    shared->is_on = false;
    shared->deadline = 0;
    __atomic_store_n(&shared->is_abandoned, true, __ATOMIC_RELEASE);
    munmap(shared, sizeof(*shared));
}

void area_owner_release(struct area_owner *owner)
{
    g_rc_box_release_full(owner, abandon);
}

struct thread_slot *area_take_slot(struct area_owner *owner, int pid, int tid)
{
    bool *free_flag = memchr(owner->is_taken, false, sizeof(owner->is_taken));
    if (!free_flag)
        return NULL;
    unsigned index = free_flag - owner->is_taken;
    struct thread_slot *slot = &owner->shared->slots[index];
    struct ring_place place = ring_place_of(owner->sizes, index);

    *free_flag = true;
    slot->pid = pid;
    slot->tid = tid;
    slot->ring = place.offset;
    slot->ring_bytes = place.bytes;
    slot->stack_start = slot->stack_end = slot->frame = 0;
    slot->is_waiting = false;
    owner->shared->used_slots = MAX(owner->shared->used_slots, index + 1);
    return slot;
}

static void publish_key(struct area_owner *owner, uint64_t key)
{
    unsigned claims = 0;

    for (unsigned i = 0; i < SLOT_COUNT && key; i++)
        claims += owner->claimed_keys[i] == key;
    for (unsigned i = 0; i < SLOT_COUNT && key; i++) {
        if (owner->claimed_keys[i] == key)
            __atomic_store_n(&owner->shared->keys[i], claims == 1 ? key : 0, __ATOMIC_RELEASE);
    }
}

void area_claim_key(struct area_owner *owner, const struct thread_slot *slot, uint64_t key)
{
    size_t index = slot - owner->shared->slots;
    uint64_t former = owner->claimed_keys[index];

    if (key == former)
        return;
    owner->claimed_keys[index] = key;
    __atomic_store_n(&owner->shared->keys[index], 0, __ATOMIC_RELEASE);
    publish_key(owner, former);
    publish_key(owner, key);
}

void area_revoke_key(struct area_owner *owner, uint64_t key)
{
    for (unsigned i = 0; i < SLOT_COUNT; i++) {
        if (owner->claimed_keys[i] == key)
            area_claim_key(owner, &owner->shared->slots[i], 0);
    }
}

void area_free_slot(struct area_owner *owner, const struct thread_slot *slot)
{
    area_claim_key(owner, slot, 0);
    owner->is_taken[slot - owner->shared->slots] = false;
}

uint64_t area_slot_address(const struct area_owner *owner, const struct thread_slot *slot)
{
    return owner->address + ((const char *)slot - (const char *)owner->shared);
}
