#include "ring_merger.h"

#include "base/units.h"
#include "kernel/processes.h"
#include "reports.h"

#include <sys/mman.h>

/* The stubs read the tails for each hit, so those are written only after this many records. */
enum { RECORDS_PER_RELEASE = 512 };
enum { PREFETCH_BYTES = 2048, CACHE_LINE_BYTES = 64 };

/* cprobe keeps its own copy of whatever locates a record. */
struct thread_ring {
    struct thread_slot *slot;
    const uint8_t *data;
    size_t bytes;
    uint64_t position, end;
    uint64_t next_time;
    uint32_t lost, lost_shown;
};

struct mapped_area {
    struct shared_area *shared;
    GArray *rings; /* struct thread_ring */
    uint64_t unrecorded;
    bool is_abandoned; /* as of the round's start */
};

struct ring_merger {
    struct ring_sizes sizes;
    size_t area_bytes;
    struct record_sink sink;
    GArray *areas;   /* struct mapped_area */
    GPtrArray *heap; /* struct thread_ring: those with a record, the earliest first */
    unsigned unreleased;
    uint64_t hits_without_slot;
};

struct ring_merger *ring_merger_new(struct ring_sizes sizes, struct record_sink sink)
{
    struct ring_merger *merger = g_new(struct ring_merger, 1);

    *merger = (struct ring_merger){.sizes = sizes,
                                   .area_bytes = ring_place_of(sizes, SLOT_COUNT).offset,
                                   .sink = sink,
                                   .areas = ARRAY_OF(struct mapped_area),
                                   .heap = g_ptr_array_new()};
    return merger;
}

static void remove_area(struct ring_merger *merger, unsigned index)
{
    struct mapped_area *area = &g_array_index(merger->areas, struct mapped_area, index);

    munmap(area->shared, merger->area_bytes);
    g_array_unref(area->rings);
    g_array_remove_index_fast(merger->areas, index);
}

void ring_merger_free(struct ring_merger *merger)
{
    while (merger->areas->len)
        remove_area(merger, 0);
    g_array_unref(merger->areas);
    g_ptr_array_unref(merger->heap);
    g_free(merger);
}

bool ring_merger_add_area(struct ring_merger *merger, int descriptor)
{
    struct mapped_area area = {.shared = mmap(NULL, merger->area_bytes, PROT_READ | PROT_WRITE,
                                              MAP_SHARED, descriptor, 0)};

    close(descriptor);
    if (area.shared == MAP_FAILED)
        return false;
    area.rings = ARRAY_OF(struct thread_ring);
    g_array_append_val(merger->areas, area);
    return true;
}

static const struct stub_record *record_at(const struct thread_ring *ring, uint64_t position)
{
    return (const void *)(ring->data + (position & (ring->bytes - 1)));
}

static uint64_t head_of(const struct thread_ring *ring)
{
    return __atomic_load_n(&ring->slot->head, __ATOMIC_ACQUIRE);
}

static uint64_t time_in_heap(const GPtrArray *heap, unsigned index)
{
    return ((const struct thread_ring *)heap->pdata[index])->next_time;
}

static void sift_down(GPtrArray *heap, unsigned index)
{
    for (unsigned child; (child = 2 * index + 1) < heap->len; index = child) {
        child += child + 1 < heap->len && time_in_heap(heap, child + 1) < time_in_heap(heap, child);
        if (time_in_heap(heap, index) <= time_in_heap(heap, child))
            return;
        void *ring = heap->pdata[index];
        heap->pdata[index] = heap->pdata[child];
        heap->pdata[child] = ring;
    }
}

/* A thread that waits cannot install a seccomp filter, so it may sleep if it has none of its own.
 */
static void answer_wait(struct thread_slot *slot)
{
    if (!slot->is_waiting || slot->may_sleep)
        return;
    slot->is_waiting = false;
    slot->may_sleep = !thread_has_own_filter(slot->tid);
}

static void release_records(struct ring_merger *merger)
{
    uint64_t deadline = monotonic_nanoseconds() + PATIENCE_NANOSECONDS;

    merger->unreleased = 0;
    FOR_EACH (struct mapped_area, area, merger->areas) {
        area->shared->deadline = area->shared->is_on ? deadline : 0;
        FOR_EACH (struct thread_ring, ring, area->rings) {
            if (ring->slot->tail != ring->position)
                __atomic_store_n(&ring->slot->tail, ring->position, __ATOMIC_RELEASE);
            answer_wait(ring->slot);
        }
    }
}

static void add_new_rings(const struct ring_merger *merger, struct mapped_area *area)
{
    for (unsigned i = area->rings->len; i < MIN(area->shared->used_slots, SLOT_COUNT); i++) {
        struct ring_place place = ring_place_of(merger->sizes, i);
        struct thread_ring ring = {.slot = &area->shared->slots[i],
                                   .data = (const uint8_t *)area->shared + place.offset,
                                   .bytes = place.bytes};
        g_array_append_val(area->rings, ring);
    }
}

bool ring_merger_look(struct ring_merger *merger)
{
    bool is_filling = false;

    FOR_EACH (struct mapped_area, area, merger->areas) {
        area->is_abandoned = __atomic_load_n(&area->shared->is_abandoned, __ATOMIC_ACQUIRE);
        add_new_rings(merger, area);
        FOR_EACH (struct thread_ring, ring, area->rings) {
            ring->end = head_of(ring);
            if (ring->end == ring->position)
                continue;
            is_filling |= ring->end - ring->position > ring->bytes / 16;
            ring->next_time = record_at(ring, ring->position)->time;
            g_ptr_array_add(merger->heap, ring);
        }
    }
    for (unsigned i = merger->heap->len / 2; i-- > 0;)
        sift_down(merger->heap, i);
    release_records(merger);
    return is_filling;
}

static void report_losses(const struct ring_merger *merger, struct thread_ring *ring, uint32_t lost,
                          uint32_t shown)
{
    if ((int32_t)(lost - ring->lost) <= 0 && (int32_t)(shown - ring->lost_shown) <= 0)
        return;
    merger->sink.lost(merger->sink.state, shown - ring->lost_shown);
    ring->lost = lost;
    ring->lost_shown = shown;
}

/* If the program has overwritten its ring, the rest of that counts as one lost event. */
static void deliver_record(const struct ring_merger *merger, struct thread_ring *ring)
{
    const struct stub_record *record = record_at(ring, ring->position);
    size_t bytes = record->bytes;
    uint64_t next = ring->position + bytes;

    if (bytes < sizeof(*record) || bytes > merger->sizes.largest_record || bytes % WORD_BYTES ||
        ring->end - ring->position > ring->bytes || bytes > ring->end - ring->position) {
        ring->position = ring->end & -WORD_BYTES;
        ring->end = ring->position;
        return merger->sink.lost(merger->sink.state, 1);
    }
    /* Another CPU has written the records, and fetching them takes longer than decoding them. */
    for (size_t at = 0; at < MIN(bytes, PREFETCH_BYTES); at += CACHE_LINE_BYTES)
        __builtin_prefetch(record_at(ring, ring->position + PREFETCH_BYTES + at));
    report_losses(merger, ring, record->lost, record->lost_shown);
    bool has_next = next != ring->end || next != head_of(ring);
    merger->sink.record(merger->sink.state, record, bytes,
                        has_next ? record_at(ring, next)->waited : 0);
    ring->position = next;
}

void ring_merger_deliver_until(struct ring_merger *merger, uint64_t time)
{
    GPtrArray *heap = merger->heap;

    while (heap->len && time_in_heap(heap, 0) <= time) {
        struct thread_ring *ring = heap->pdata[0];

        deliver_record(merger, ring);
        if (ring->position == ring->end)
            g_ptr_array_remove_index_fast(heap, 0);
        else
            ring->next_time = record_at(ring, ring->position)->time;
        sift_down(heap, 0);
        if (++merger->unreleased >= RECORDS_PER_RELEASE)
            release_records(merger);
    }
}

/* The latest losses have no later record to report them. Returns whether all rings are empty. */
static bool report_last_losses(struct ring_merger *merger, struct mapped_area *area)
{
    uint64_t unrecorded = area->shared->unrecorded;
    bool is_drained = true;

    FOR_EACH (struct thread_ring, ring, area->rings) {
        uint32_t shown = __atomic_load_n(&ring->slot->lost_shown, __ATOMIC_ACQUIRE);
        uint32_t lost = __atomic_load_n(&ring->slot->lost, __ATOMIC_ACQUIRE);

        if (ring->position == head_of(ring))
            report_losses(merger, ring, lost, shown);
        else
            is_drained = false;
    }
    if (unrecorded != area->unrecorded)
        merger->sink.lost(merger->sink.state, unrecorded - area->unrecorded);
    merger->hits_without_slot += unrecorded - area->unrecorded;
    area->unrecorded = unrecorded;
    return is_drained;
}

void ring_merger_end_round(struct ring_merger *merger)
{
    g_ptr_array_set_size(merger->heap, 0);
    release_records(merger);
    for (unsigned i = merger->areas->len; i-- > 0;) {
        struct mapped_area *area = &g_array_index(merger->areas, struct mapped_area, i);
        if (report_last_losses(merger, area) && area->is_abandoned)
            remove_area(merger, i);
    }
}

uint64_t ring_merger_hits_without_slot(const struct ring_merger *merger)
{
    return merger->hits_without_slot;
}

void ring_merger_stop(struct ring_merger *merger)
{
    FOR_EACH (struct mapped_area, area, merger->areas)
        area->shared->is_on = area->shared->deadline = 0;
}
