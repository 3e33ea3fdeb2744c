/* Merging the CPUs' rings by time, and taking their records apart where they lie. */
#include "sampler_private.h"

#include <sys/epoll.h>

/* A CPU can be held up between stamping a record and publishing it. */
enum { PATIENT_NANOSECONDS = 100000000, HURRIED_NANOSECONDS = 500000, BUILD_ID_AT = 4 };

static uint64_t word_at(const struct ring *ring, uint64_t position)
{
    return *(const uint64_t *)(const void *)(ring->data + (position & (ring->size - 1)));
}

static struct perf_event_header header_at_tail(const struct ring *ring)
{
    struct perf_event_header header;
    memcpy(&header, ring->data + (ring->tail & (ring->size - 1)), sizeof(header));
    return header;
}

/* A sample begins with its id, task and time; any other record ends with its task, time and id. */
static void look_ahead(struct ring *ring)
{
    if (ring->tail == ring->head) {
        ring->next_time = UINT64_MAX;
        return;
    }
    struct perf_event_header header = header_at_tail(ring);
    ring->next_time =
        word_at(ring, ring->tail + (header.type == PERF_RECORD_SAMPLE ? 24 : header.size - 16));
}

static int low_half(uint64_t word)
{
    return (int)(uint32_t)word;
}

static int high_half(uint64_t word)
{
    return (int)(word >> 32);
}

static void deliver_sample(const struct sampler *sampler, const struct ring *ring,
                           const uint64_t *words, const struct sample_sink *sink)
{
    struct sample sample = {g_hash_table_lookup(sampler->events, KEY(words[0])), words[2],
                            low_half(words[1]), high_half(words[1]), ring->cpu};
    if (!sample.event)
        return;
    bool has_stack = sample.event->stack_mode > STACK_NONE;
    words += 3;
    if (has_stack) {
        sample.chain_length = *words++;
        sample.chain = words;
        words += sample.chain_length;
    }
    sample.record =
        (struct raw_record){(const uint8_t *)words + sizeof(uint32_t), low_half(*words)};
    words += (sizeof(uint32_t) + sample.record.size) / sizeof(*words);
    if (has_stack) {
        uint64_t abi = *words++;
        sample.registers = abi == PERF_SAMPLE_REGS_ABI_64 ? words : NULL;
        words += abi ? __builtin_popcountll(sampler->options.registers) : 0;
        uint64_t reserved = *words++;
        sample.stack = (struct raw_record){(const uint8_t *)words,
                                           reserved ? words[reserved / sizeof(*words)] : 0};
    }
    sink->sample(sink->state, &sample);
}

static void deliver_other(struct sampler *sampler, const struct ring *ring,
                          struct perf_event_header header, const uint64_t *words,
                          const struct sample_sink *sink)
{
    struct task_note note = {
        .time = ring->next_time, .pid = low_half(words[0]), .tid = high_half(words[0])};
    switch (header.type) {
    case PERF_RECORD_LOST:
        sampler->lost_told += words[1];
        sink->lost(sink->state, words[1]);
        return;
    case PERF_RECORD_COMM:
        note.change = header.misc & PERF_RECORD_MISC_COMM_EXEC ? TASK_EXECUTED : TASK_RENAMED;
        note.text = (const char *)&words[1];
        break;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        note.change = header.type == PERF_RECORD_FORK ? TASK_STARTED : TASK_ENDED;
        note.parent_pid = high_half(words[0]);
        note.tid = low_half(words[1]);
        note.parent_tid = high_half(words[1]);
        break;
    case PERF_RECORD_MMAP2:
        note.change = TASK_MAPPED;
        note.start = words[1];
        note.length = words[2];
        note.file_offset = words[3];
        if (header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID)
            note.build_id =
                (struct raw_record){(const uint8_t *)&words[4] + BUILD_ID_AT, (uint8_t)words[4]};
        note.text = (const char *)&words[8];
        break;
    default:
        return;
    }
    sink->note(sink->state, &note);
}

static void deliver_next(struct sampler *sampler, struct ring *ring, const struct sample_sink *sink)
{
    struct perf_event_header header = header_at_tail(ring);
    size_t start = ring->tail & (ring->size - 1), before_wrap = ring->size - start;
    const uint64_t *record = (const void *)(ring->data + start);

    if (header.size > before_wrap) {
        memcpy(sampler->scratch, record, before_wrap);
        memcpy((uint8_t *)sampler->scratch + before_wrap, ring->data, header.size - before_wrap);
        record = sampler->scratch;
    }
    if (header.type == PERF_RECORD_SAMPLE)
        deliver_sample(sampler, ring, record + 1, sink);
    else
        deliver_other(sampler, ring, header, record + 1, sink);
    ring->tail += header.size;
    /* The writer reads this line of memory for every record, so it is not touched for each. */
    if (ring->tail - ring->control->data_tail > ring->size / 64)
        __atomic_store_n(&ring->control->data_tail, ring->tail, __ATOMIC_RELEASE);
    look_ahead(ring);
}

static void merge_until(struct sampler *sampler, uint64_t limit, const struct sample_sink *sink)
{
    for (;;) {
        struct ring *oldest = NULL;
        uint64_t runner_up = limit;
        FOR_EACH (struct ring, ring, sampler->rings) {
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
            deliver_next(sampler, oldest, sink);
    }
}

void sampler_drain(struct sampler *sampler, const struct sample_sink *sink)
{
    struct epoll_event ready[64];
    uint64_t now = g_get_monotonic_time() * 1000, patience = PATIENT_NANOSECONDS;

    epoll_wait(sampler->epoll, ready, G_N_ELEMENTS(ready), 0);
    FOR_EACH (struct ring, ring, sampler->rings) {
        ring->head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
        if (ring->head - ring->tail >= ring->size / 8)
            patience = HURRIED_NANOSECONDS;
        look_ahead(ring);
    }
    merge_until(sampler, sampler->is_stopped ? UINT64_MAX - 1 : now - patience, sink);
    FOR_EACH (struct ring, ring, sampler->rings)
        __atomic_store_n(&ring->control->data_tail, ring->tail, __ATOMIC_RELEASE);
    if (sampler->is_stopped && sampler->lost_counted > sampler->lost_told) {
        sink->lost(sink->state, sampler->lost_counted - sampler->lost_told);
        sampler->lost_told = sampler->lost_counted;
    }
}
