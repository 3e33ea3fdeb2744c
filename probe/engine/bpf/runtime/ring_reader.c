#include "ring_reader.h"

#include "backlog.h"
#include "engine/tracefs_engine.h"

#include <linux/perf_event.h>
#include <sys/epoll.h>

/*
 * A CPU can be delayed between timestamping a record and committing it, so recent records are held
 * back.
 */
enum {
    USUAL_DELAY_NANOSECONDS = 100000000,
    SHORT_DELAY_NANOSECONDS = 500000,
    BATCH_RECORDS = 16384
};

struct pending {
    struct bytes record;
    uint64_t time, end;
    uint64_t earliest_from_here; /* The earliest time of this record and all that follow it. */
};

/* A decoded hit, with the memory that it points to. */
struct decoding {
    struct hit hit;
    struct sample sample;
    GArray *fields, *spare; /* struct datum */
    uint64_t chain[2 * (MOST_CHAIN + 1)], registers[MOST_REGISTERS];
};

struct ring_reader {
    struct ring_reader_options options;
    struct backlog *backlog; /* or NULL */
    int epoll;
    uint64_t position;
    uint32_t lost, lost_shown; /* The losses that have been reported so far. */
    GArray *pending;           /* struct pending */
    /* The record itself, and the opening record inside one that closes a span. */
    struct decoding own, opening;
};

static struct decoding decoding_new(const GPtrArray *probes)
{
    struct decoding decoding = {.fields = ARRAY_OF(struct datum), .spare = ARRAY_OF(struct datum)};

    FOR_EACH_POINTER (const struct probe, probe, probes) {
        unsigned count = 1;
        FOR_EACH_POINTER (const struct shape, shape, probe->layout->shapes)
            count += shape_inner_data(shape);
        g_array_set_size(decoding.spare, MAX(decoding.spare->len, count));
    }
    return decoding;
}

static void decoding_clear(struct decoding *decoding)
{
    g_array_unref(decoding->fields);
    g_array_unref(decoding->spare);
}

bool ring_reader_take_memory(struct memory_budget *budget, GError **error)
{
    return memory_budget_take(budget, "queues of pending events",
                              BATCH_RECORDS * sizeof(struct pending), error);
}

static size_t largest_record(const GPtrArray *probes)
{
    size_t bytes = 0;
    FOR_EACH_POINTER (const struct probe, probe, probes)
        bytes = MAX(bytes, probe->layout->most_bytes);
    return bytes;
}

struct ring_reader *ring_reader_new(const struct ring_reader_options *options, GError **error)
{
    size_t backlog_bytes = options->host->backlog_bytes;
    struct backlog *backlog = backlog_bytes ? backlog_new(options->maps, backlog_bytes,
                                                          largest_record(options->probes), error)
                                            : NULL;
    if (backlog_bytes && !backlog)
        return NULL;
    struct ring_reader *reader = g_new(struct ring_reader, 1);
    const struct engine *inner = options->tracefs_engine;

    *reader = (struct ring_reader){.options = *options,
                                   .backlog = backlog,
                                   .epoll = epoll_create1(EPOLL_CLOEXEC),
                                   .pending = ARRAY_OF(struct pending),
                                   .own = decoding_new(options->probes),
                                   .opening = decoding_new(options->probes)};
    epoll_ctl(reader->epoll, EPOLL_CTL_ADD,
              backlog ? backlog_descriptor(backlog) : options->maps->descriptors[MAP_RING],
              &(struct epoll_event){.events = EPOLLIN | EPOLLET});
    epoll_ctl(reader->epoll, EPOLL_CTL_ADD, inner->operations->descriptor(inner),
              &(struct epoll_event){.events = EPOLLIN | EPOLLET});
    return reader;
}

void ring_reader_free(struct ring_reader *reader)
{
    g_clear_pointer(&reader->backlog, backlog_free);
    close_descriptor(&reader->epoll);
    g_array_unref(reader->pending);
    decoding_clear(&reader->own);
    decoding_clear(&reader->opening);
    g_free(reader);
}

int ring_reader_descriptor(const struct ring_reader *reader)
{
    return reader->epoll;
}

static struct bytes packed_input(struct bytes record, unsigned head_offset)
{
    struct input_head head = {0};
    if (head_offset)
        memcpy(&head, record.data + head_offset, sizeof(head));
    return bytes_at(record.data + head.offset, head.length);
}

static void add_to_chain(struct sample *sample, uint64_t *chain, uint64_t mark,
                         struct bytes addresses)
{
    if (!addresses.size)
        return;
    chain[sample->chain_length++] = mark;
    memcpy(chain + sample->chain_length, addresses.data, addresses.size);
    sample->chain_length += addresses.size / sizeof(*chain);
}

/* Fills in the stack in the form that a perf sample has. */
static void add_stack(const struct ring_reader *reader, const struct stack_inputs *inputs,
                      struct bytes record, struct decoding *decoding)
{
    struct sample *sample = &decoding->sample;
    const struct arch *arch = reader->options.host->arch;
    struct bytes saved = packed_input(record, inputs->registers);

    const uint8_t *indexes = host_sample_indexes();

    for (unsigned i = 0; i < arch->register_count; i++)
        decoding->registers[indexes[i]] =
            bytes_number(saved, arch->saved_registers[i] * sizeof(uint64_t), sizeof(uint64_t));
    bool has_user_side = bytes_number(
        saved, arch->saved_registers[arch->stack_pointer] * sizeof(uint64_t), sizeof(uint64_t));
    sample->registers = has_user_side ? decoding->registers : NULL;
    sample->stack = packed_input(record, inputs->stack);
    sample->go_stack = packed_input(record, inputs->go_stack);
    sample->chain = decoding->chain;
    add_to_chain(sample, decoding->chain, PERF_CONTEXT_KERNEL,
                 packed_input(record, inputs->kernel_chain));
    add_to_chain(sample, decoding->chain, PERF_CONTEXT_USER,
                 packed_input(record, inputs->frame_chain));
}

static void read_fields(struct ring_reader *reader, const struct probe *probe, struct bytes record,
                        struct decoding *decoding)
{
    const GPtrArray *shapes = probe->layout->shapes;
    struct machine_state state = {.memory = record.data, .memory_size = record.size};
    struct datum *spare = (void *)decoding->spare->data;
    GArray *fields = decoding->fields;

    if (fields->len != shapes->len)
        g_array_set_size(fields, shapes->len);
    for (unsigned i = 0; i < shapes->len; i++)
        g_array_index(fields, struct datum, i) = datum_of_shape(shapes->pdata[i], &state, &spare);
    if (!probe->target) {
        struct datum raw = g_array_index(fields, struct datum, 0);
        GArray *own =
            tracefs_engine_decode(reader->options.tracefs_engine, probe->tracepoint->format,
                                  bytes_at(raw.text, raw.size));
        g_array_prepend_vals(g_array_remove_index(fields, 0), own->data, own->len);
    }
    decoding->hit.fields = (void *)fields->data;
    decoding->hit.field_count = fields->len;
}

static struct pairing_head pairing_head_of(struct bytes record)
{
    struct pairing_head head;
    memcpy(&head, record.data + PAIRING_HEAD_OFFSET, sizeof(head));
    return head;
}

static struct hit *decode(struct ring_reader *reader, struct bytes record,
                          struct decoding *decoding)
{
    const struct record_header *header = (const void *)record.data;
    const struct probe *probe = reader->options.probes->pdata[header->probe];
    bool lacks_stack = probe_opens_spans(probe) && record.size < pairing_head_of(record).size;

    decoding->sample = (struct sample){
        .time = header->time, .pid = (int)header->pid, .tid = (int)header->tid, .cpu = header->cpu};
    decoding->hit = (struct hit){.owner = probe->watch.owner,
                                 .sample = &decoding->sample,
                                 .is_outside = probe_marks_outside(probe) && header->is_outside};
    if (probe->layout->stack.stack && !lacks_stack)
        add_stack(reader, &probe->layout->stack, record, decoding);
    read_fields(reader, probe, record, decoding);
    if (probe_closes_spans(probe)) {
        size_t offset = pairing_head_of(record).opening_offset;
        struct pairing_head head =
            pairing_head_of(bytes_at(record.data + offset, record.size - offset));
        size_t size =
            probe->watch.span->pairing->keeps_stacks ? head.size : head.size_without_stack;

        decoding->hit.opening =
            decode(reader, bytes_at(record.data + offset, size), &reader->opening);
    }
    return &decoding->hit;
}

const struct hit *ring_reader_decode_opening(struct ring_reader *reader, struct bytes record)
{
    return decode(reader, record, &reader->opening);
}

/* The counts only increase, though records may carry them out of order. */
static void report_losses(struct ring_reader *reader, uint32_t lost, uint32_t shown,
                          const struct hit_sink *sink)
{
    if ((int32_t)(lost - reader->lost) > 0) {
        reader->lost = lost;
        sink->broken(sink->state, STREAM_SAMPLES);
    }
    if ((int32_t)(shown - reader->lost_shown) > 0) {
        sink->lost(sink->state, STREAM_SAMPLES, shown - reader->lost_shown);
        reader->lost_shown = shown;
    }
}

static void deliver(struct ring_reader *reader, struct bytes record, const struct hit_sink *sink)
{
    const struct record_header *header = (const void *)record.data;

    tracefs_engine_drain_until(reader->options.tracefs_engine, header->time, sink);
    report_losses(reader, header->lost, header->lost_shown, sink);
    sink->hit(sink->state, decode(reader, record, &reader->own));
}

static struct bytes read_record(const struct ring_reader *reader, uint64_t *position)
{
    return reader->backlog ? backlog_read(reader->backlog, position)
                           : bpf_ring_read(&reader->options.maps->ring, position);
}

/* The writers read the ring buffer's tail for every record, so small steps can be left for later.
 */
static void release_records(const struct ring_reader *reader, size_t least_bytes)
{
    struct bpf_ring *ring = &reader->options.maps->ring;

    if (reader->backlog)
        backlog_release(reader->backlog, reader->position);
    else if (reader->position - *ring->tail > least_bytes)
        bpf_ring_release(ring, reader->position);
}

/* Collects the records before `end` in the ring buffer, up to a full batch. */
static void gather(struct ring_reader *reader, uint64_t end)
{
    GArray *all = g_array_set_size(reader->pending, 0);
    struct pending next = {.end = reader->position};
    uint64_t earliest = UINT64_MAX;

    while (next.end != end && all->len < BATCH_RECORDS &&
           (next.record = read_record(reader, &next.end)).data) {
        next.time = ((const struct record_header *)(const void *)next.record.data)->time;
        g_array_append_val(all, next);
    }
    for (unsigned i = all->len; i-- > 0;) {
        struct pending *pending = &g_array_index(all, struct pending, i);
        pending->earliest_from_here = earliest = MIN(earliest, pending->time);
    }
}

static int compare_pending(const void *a, const void *b)
{
    const struct pending *first = a, *second = b;
    return COMPARE(first->time, second->time) ?: COMPARE(first->end, second->end);
}

/*
 * The ring buffer is nearly in time order. This sorts and delivers it in runs, where a run ends
 * once no later record has an earlier time. It stops at a run that goes past the limit, and returns
 * how many records it delivered.
 */
static unsigned deliver_runs(struct ring_reader *reader, unsigned most, uint64_t limit,
                             const struct hit_sink *sink)
{
    struct pending *all = (void *)reader->pending->data;
    unsigned start = 0;
    uint64_t latest = 0;

    for (unsigned i = 0; i < reader->pending->len && start < most && all[i].time <= limit; i++) {
        latest = MAX(latest, all[i].time);
        if (i + 1 < reader->pending->len && all[i + 1].earliest_from_here < latest)
            continue;
        reader->position = all[i].end;
        if (i > start)
            qsort(all + start, i + 1 - start, sizeof(*all), compare_pending);
        for (; start <= i; start++)
            deliver(reader, all[start].record, sink);
        release_records(reader, reader->options.maps->ring.size / 64);
    }
    release_records(reader, 0);
    return start;
}

/* Returns the time up to which all records have been delivered. */
static uint64_t deliver_until(struct ring_reader *reader, uint64_t limit,
                              const struct hit_sink *sink)
{
    const struct maps *maps = reader->options.maps;
    struct control control = *maps->control;
    uint64_t end = __atomic_load_n(maps->ring.head, __ATOMIC_ACQUIRE);
    unsigned count, most;

    do {
        gather(reader, end);
        /* The last records of a full batch may belong among those of the next batch. */
        most = reader->pending->len == BATCH_RECORDS ? BATCH_RECORDS * 7 / 8 : UINT_MAX;
        count = deliver_runs(reader, most, limit, sink);
        /* A full backlog ends a batch early, and has room again once that is delivered. */
    } while (count >= most || (count && count == reader->pending->len && reader->position != end));
    if (count < reader->pending->len)
        return MIN(limit, g_array_index(reader->pending, struct pending, count).earliest_from_here);
    /* The latest losses have no later record to report them. */
    if (reader->position == end)
        report_losses(reader, control.lost, control.lost_shown, sink);
    return limit;
}

bool ring_reader_is_filling(struct ring_reader *reader)
{
    const struct bpf_ring *ring = &reader->options.maps->ring;
    struct epoll_event ready[2];

    return epoll_wait(reader->epoll, ready, G_N_ELEMENTS(ready), 0) > 0 ||
           *ring->head - reader->position >= ring->size / 8;
}

uint64_t ring_reader_drain_until(struct ring_reader *reader, uint64_t limit,
                                 const struct hit_sink *sink)
{
    limit = deliver_until(reader, limit, sink);
    tracefs_engine_catch_up(reader->options.tracefs_engine, limit, sink);
    __atomic_store_n(&reader->options.maps->control->wants_wakeup, true, __ATOMIC_RELAXED);
    return limit;
}

void ring_reader_drain(struct ring_reader *reader, const struct hit_sink *sink)
{
    uint64_t delay =
        ring_reader_is_filling(reader) ? SHORT_DELAY_NANOSECONDS : USUAL_DELAY_NANOSECONDS;
    ring_reader_drain_until(reader, g_get_monotonic_time() * NANOSECONDS_PER_MICROSECOND - delay,
                            sink);
}

void ring_reader_finish(struct ring_reader *reader, const struct hit_sink *sink)
{
    struct engine *inner = reader->options.tracefs_engine;
    deliver_until(reader, UINT64_MAX, sink);
    inner->operations->finish(inner, sink);
}
