/*
 * Merging the CPUs' rings by time, and finding where records are missing from the result.
 *
 * The kernel tells of a loss only when a later record fits in the same ring, and by then the task
 * may have moved to another CPU. So the stream counts as broken from the last record before a loss.
 */
#include "sampler_private.h"

#include "cpu_watch.h"

#include <sys/epoll.h>

/* A CPU can be held up between stamping a record and publishing it. */
enum { PATIENT_NANOSECONDS = 100000000, HURRIED_NANOSECONDS = 500000 };
enum { MOST_RECORD_BYTES = 1 << 16, SAMPLE_TIME_AT = 24, TIME_BEFORE_END = 16, LOST_COUNT_AT = 16 };

struct merge {
    struct sampler *sampler;
    const struct sample_sink *sink;
};

static uint64_t now(void)
{
    return g_get_monotonic_time() * 1000;
}

static uint64_t word_at(const struct ring *ring, uint64_t position)
{
    return *(const uint64_t *)(const void *)(ring->data + (position & (ring->size - 1)));
}

static const struct perf_event_header *header_at_tail(const struct ring *ring)
{
    return (const void *)(ring->data + (ring->tail & (ring->size - 1)));
}

static void tell_of_break(const struct merge *merge, enum stream stream)
{
    if (merge->sink->broken)
        merge->sink->broken(merge->sink->state, stream);
}

static void break_until(const struct merge *merge, enum stream stream, uint64_t time)
{
    merge->sampler->broken_until[stream] = MAX(merge->sampler->broken_until[stream], time);
    tell_of_break(merge, stream);
}

/* Gives the writer the room that has been read, and returns how far it has written. */
static uint64_t make_room(struct ring *ring)
{
    uint64_t old_tail = ring->control->data_tail;
    __atomic_store_n(&ring->control->data_tail, ring->tail, __ATOMIC_SEQ_CST);
    uint64_t head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
    ring->was_crowded |= head > old_tail && head - old_tail + MOST_RECORD_BYTES > ring->size;
    return head;
}

static void check_emptied_ring(const struct merge *merge, struct ring *ring)
{
    make_room(ring);
    if (!ring->was_crowded)
        return;
    ring->was_crowded = false;
    if (merge->sampler->is_old_kernel ||
        sampler_count_losses(merge->sampler, ring).all > ring->announced)
        break_until(merge, ring->stream, now());
}

/* A sample begins with its id, task and time; any other record ends with its task, time and id. */
static void look_ahead(const struct merge *merge, struct ring *ring)
{
    if (ring->tail == ring->head) {
        ring->next_time = UINT64_MAX;
        check_emptied_ring(merge, ring);
        return;
    }
    const struct perf_event_header *header = header_at_tail(ring);
    size_t time_at =
        header->type == PERF_RECORD_SAMPLE ? SAMPLE_TIME_AT : header->size - TIME_BEFORE_END;
    ring->next_time = word_at(ring, ring->tail + time_at);
    if (header->type == PERF_RECORD_LOST)
        break_until(merge, ring->stream, ring->next_time);
}

static void report_losses_up_to(const struct merge *merge, struct ring *ring, uint64_t total)
{
    if (total <= ring->reported)
        return;
    if (merge->sink->lost)
        merge->sink->lost(merge->sink->state, ring->stream, total - ring->reported);
    ring->reported = total;
}

/*
 * The record counts hidden events too. The kernel has exact totals for each event, but they run up
 * to the present, so each loss gets its share of them.
 */
static void take_loss(const struct merge *merge, struct ring *ring)
{
    ring->announced += word_at(ring, ring->tail + LOST_COUNT_AT);
    if (!merge->sampler->has_hidden_events || merge->sampler->is_old_kernel) {
        report_losses_up_to(merge, ring, ring->announced);
        return;
    }
    struct losses losses = sampler_count_losses(merge->sampler, ring);
    report_losses_up_to(merge, ring,
                        (unsigned __int128)losses.shown * ring->announced /
                            MAX(losses.all, MAX(ring->announced, 1)));
}

static const struct perf_event_header *whole_record(struct sampler *sampler,
                                                    const struct ring *ring)
{
    const struct perf_event_header *header = header_at_tail(ring);
    size_t before_wrap = ring->size - (ring->tail & (ring->size - 1));
    if (header->size <= before_wrap)
        return header;
    memcpy(sampler->scratch, header, before_wrap);
    memcpy((uint8_t *)sampler->scratch + before_wrap, ring->data, header->size - before_wrap);
    return (const void *)sampler->scratch;
}

static void deliver_next(const struct merge *merge, struct ring *ring)
{
    struct sampler *sampler = merge->sampler;
    const struct perf_event_header *record = whole_record(sampler, ring);

    if (record->type == PERF_RECORD_LOST)
        take_loss(merge, ring);
    else
        perf_deliver_record(sampler, ring, record, merge->sink);
    for (unsigned stream = 0; stream < STREAM_COUNT; stream++) {
        if (ring->next_time < sampler->broken_until[stream])
            tell_of_break(merge, stream);
    }
    ring->tail += record->size;
    /* The writer reads this line of memory for every record, so it is not touched for each. */
    if (ring->tail - ring->control->data_tail > ring->size / 64)
        make_room(ring);
    look_ahead(merge, ring);
}

static void merge_until(const struct merge *merge, uint64_t limit)
{
    for (;;) {
        struct ring *oldest = NULL;
        uint64_t runner_up = limit;
        FOR_EACH_POINTER (struct ring, ring, merge->sampler->rings) {
            if (!oldest || ring->next_time < oldest->next_time) {
                runner_up = oldest ? MIN(runner_up, oldest->next_time) : runner_up;
                oldest = ring;
            } else {
                runner_up = MIN(runner_up, ring->next_time);
            }
        }
        if (!oldest || oldest->next_time > limit)
            return;
        while (oldest->next_time <= runner_up)
            deliver_next(merge, oldest);
    }
}

static void attach_started_cpus(const struct merge *merge)
{
    struct sampler *sampler = merge->sampler;
    for (int cpu; sampler->cpu_watch >= 0 && (cpu = cpu_watch_next(sampler->cpu_watch)) >= 0;) {
        sampler_attach_started_cpu(sampler, cpu);
        break_until(merge, STREAM_SAMPLES, now());
        if (merge->sink->cpu_started)
            merge->sink->cpu_started(merge->sink->state, cpu);
    }
}

/* Takes in what has been written since the last look. True if some ring is filling up. */
static bool look_at_rings(const struct merge *merge)
{
    struct epoll_event ready[64];
    bool is_filling = false;

    epoll_wait(merge->sampler->epoll, ready, G_N_ELEMENTS(ready), 0);
    attach_started_cpus(merge);
    FOR_EACH_POINTER (struct ring, ring, merge->sampler->rings) {
        ring->head = make_room(ring);
        is_filling |= ring->head - ring->tail >= ring->size / 8;
        if (ring->next_time == UINT64_MAX)
            look_ahead(merge, ring);
    }
    return is_filling;
}

void sampler_drain(struct sampler *sampler, const struct sample_sink *sink)
{
    struct merge merge = {.sampler = sampler, .sink = sink};
    uint64_t start = now();

    merge_until(&merge,
                start - (look_at_rings(&merge) ? HURRIED_NANOSECONDS : PATIENT_NANOSECONDS));
    FOR_EACH_POINTER (struct ring, ring, sampler->rings)
        make_room(ring);
}

void sampler_catch_up(struct sampler *sampler, uint64_t time, const struct sample_sink *sink)
{
    struct merge merge = {.sampler = sampler, .sink = sink};
    sampler->merged_until = now();
    look_at_rings(&merge);
    merge_until(&merge, time);
    FOR_EACH_POINTER (struct ring, ring, sampler->rings)
        sampler->merged_until = MIN(sampler->merged_until, ring->next_time);
}

void sampler_drain_until(struct sampler *sampler, uint64_t time, const struct sample_sink *sink)
{
    if (time >= sampler->merged_until)
        sampler_catch_up(sampler, time, sink);
}

void sampler_finish(struct sampler *sampler, const struct sample_sink *sink)
{
    struct merge merge = {.sampler = sampler, .sink = sink};

    look_at_rings(&merge);
    merge_until(&merge, UINT64_MAX - 1);
    /* No later record has come to tell of the last losses. */
    FOR_EACH_POINTER (struct ring, ring, sampler->rings)
        report_losses_up_to(&merge, ring, sampler_count_losses(sampler, ring).shown);
}

double sampler_backlog(struct sampler *sampler)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&sampler->lock);
    uint64_t taken = 0, written = 0;

    FOR_EACH_POINTER (const struct ring, ring, sampler->rings) {
        if (ring->stream != STREAM_SAMPLES)
            continue;
        taken += __atomic_load_n(&ring->tail, __ATOMIC_RELAXED);
        written += __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
    }
    return taken ? (double)(written - taken) / (double)taken : 0;
}
