/*
 * Merges the CPUs' ring buffers by time, and finds where records are missing from the result.
 *
 * The kernel reports a loss only when a later record fits in the same ring, and by then the task
 * may have moved to another CPU. So the stream counts as broken from the last record before a loss.
 */
#include "sampler_private.h"

#include "base/units.h"
#include "cpu_watch.h"

#include <sys/epoll.h>

/*
 * A CPU can be delayed between timestamping a record and publishing it, so recent records are held
 * back. The delay is shorter while a ring is filling up.
 */
enum { REORDER_NANOSECONDS = 100000000, BUSY_REORDER_NANOSECONDS = 500000 };
enum { MOST_RECORD_BYTES = 1 << 16, SAMPLE_TIME_AT = 24, TIME_BEFORE_END = 16, LOST_COUNT_AT = 16 };

/* The tail is published after each 64th of a ring. A ring is filling up once an 8th is unread. */
enum { BATCHES_PER_RING = 64, FILLING_DIVISOR = 8 };

struct merge {
    struct sampler *sampler;
    const struct sample_sink *sink;
};

static uint64_t now(void)
{
    return g_get_monotonic_time() * NANOSECONDS_PER_MICROSECOND;
}

static uint64_t word_at(const struct ring *ring, uint64_t position)
{
    return *(const uint64_t *)(const void *)(ring->data + (position & (ring->size - 1)));
}

static const struct perf_event_header *header_at_tail(const struct ring *ring)
{
    return (const void *)(ring->data + (ring->tail & (ring->size - 1)));
}

static void report_break(const struct merge *merge, enum stream stream)
{
    if (merge->sink->broken)
        merge->sink->broken(merge->sink->state, stream);
}

static void break_until(const struct merge *merge, enum stream stream, uint64_t time)
{
    merge->sampler->broken_until[stream] = MAX(merge->sampler->broken_until[stream], time);
    report_break(merge, stream);
}

/* Releases the space that has been read to the kernel, and returns the kernel's write position. */
static uint64_t publish_tail(struct ring *ring)
{
    uint64_t old_tail = ring->control->data_tail;
    __atomic_store_n(&ring->control->data_tail, ring->tail, __ATOMIC_SEQ_CST);
    uint64_t head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
    ring->was_crowded |= head > old_tail && head - old_tail + MOST_RECORD_BYTES > ring->size;
    return head;
}

static void check_emptied_ring(const struct merge *merge, struct ring *ring)
{
    publish_tail(ring);
    if (!ring->was_crowded)
        return;
    ring->was_crowded = false;
    if (merge->sampler->lacks_loss_counts ||
        sampler_count_losses(merge->sampler, ring).all > ring->announced)
        break_until(merge, ring->stream, now());
}

/*
 * Reads the time of the ring's next record. A sample begins with its id, task and time. Any other
 * record ends with its task, time and id.
 */
static void peek_next(const struct merge *merge, struct ring *ring)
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
 * A PERF_RECORD_LOST counts hidden events too. The kernel has exact totals for each event, but they
 * run up to the present, so each loss is split in the same ratio as those totals.
 */
static void handle_lost_record(const struct merge *merge, struct ring *ring)
{
    ring->announced += word_at(ring, ring->tail + LOST_COUNT_AT);
    if (!merge->sampler->has_hidden_events || merge->sampler->lacks_loss_counts) {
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
        handle_lost_record(merge, ring);
    else
        perf_deliver_record(sampler, ring, record, merge->sink);
    for (unsigned stream = 0; stream < STREAM_COUNT; stream++) {
        if (ring->next_time < sampler->broken_until[stream])
            report_break(merge, stream);
    }
    ring->tail += record->size;
    /*
     * The kernel reads this cache line for every record, so the tail is published only in batches.
     */
    if (ring->tail - ring->control->data_tail > ring->size / BATCHES_PER_RING)
        publish_tail(ring);
    peek_next(merge, ring);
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

/* Picks up what has been written since the last poll. Returns true if any ring is filling up. */
static bool poll_rings(const struct merge *merge)
{
    struct epoll_event ready[64];
    bool is_filling = false;

    epoll_wait(merge->sampler->epoll, ready, G_N_ELEMENTS(ready), 0);
    attach_started_cpus(merge);
    FOR_EACH_POINTER (struct ring, ring, merge->sampler->rings) {
        ring->head = publish_tail(ring);
        is_filling |= ring->head - ring->tail >= ring->size / FILLING_DIVISOR;
        if (ring->next_time == UINT64_MAX)
            peek_next(merge, ring);
    }
    return is_filling;
}

void sampler_drain(struct sampler *sampler, const struct sample_sink *sink)
{
    struct merge merge = {.sampler = sampler, .sink = sink};
    uint64_t start = now();

    bool is_filling = poll_rings(&merge);
    merge_until(&merge, start - (is_filling ? BUSY_REORDER_NANOSECONDS : REORDER_NANOSECONDS));
    FOR_EACH_POINTER (struct ring, ring, sampler->rings)
        publish_tail(ring);
}

void sampler_catch_up(struct sampler *sampler, uint64_t time, const struct sample_sink *sink)
{
    struct merge merge = {.sampler = sampler, .sink = sink};
    sampler->merged_until = now();
    poll_rings(&merge);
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

    poll_rings(&merge);
    merge_until(&merge, UINT64_MAX - 1);
    /* The last losses have no PERF_RECORD_LOST, because no record was written after them. */
    FOR_EACH_POINTER (struct ring, ring, sampler->rings)
        report_losses_up_to(&merge, ring, sampler_count_losses(sampler, ring).shown);
}

double sampler_backlog(struct sampler *sampler)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&sampler->lock);
    uint64_t consumed = 0, written = 0;

    FOR_EACH_POINTER (const struct ring, ring, sampler->rings) {
        if (ring->stream != STREAM_SAMPLES)
            continue;
        consumed += __atomic_load_n(&ring->tail, __ATOMIC_RELAXED);
        written += __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
    }
    return consumed ? (double)(written - consumed) / (double)consumed : 0;
}
