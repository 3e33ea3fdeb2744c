#include "ring_reader.h"

#include "engine/tracefs_engine.h"

#include <linux/perf_event.h>
#include <sys/epoll.h>

/* A CPU can be held up between stamping a record and publishing it. */
enum { PATIENT_NANOSECONDS = 100000000, HURRIED_NANOSECONDS = 500000, MOST_AT_ONCE = 16384 };

struct pending {
    struct bytes record;
    uint64_t time, end;
    uint64_t earliest_from_here; /* the time of this or any later one */
};

struct delivery {
    struct delivery_options options;
    int epoll;
    uint64_t position;
    uint32_t lost, lost_shown; /* as told so far */
    GArray *pending;           /* struct pending */
    GArray *fields, *room;     /* struct datum */
    uint64_t chain[2 * (MOST_CHAIN + 1)], registers[MOST_REGISTERS];
};

bool delivery_take_memory(struct memory_budget *budget, GError **error)
{
    return memory_budget_take(budget, "queues of pending events",
                              MOST_AT_ONCE * sizeof(struct pending), error);
}

struct delivery *delivery_new(const struct delivery_options *options)
{
    struct delivery *delivery = g_new(struct delivery, 1);
    const struct engine *inner = options->tracefs_engine;

    *delivery = (struct delivery){.options = *options,
                                  .epoll = epoll_create1(EPOLL_CLOEXEC),
                                  .pending = ARRAY_OF(struct pending),
                                  .fields = ARRAY_OF(struct datum),
                                  .room = ARRAY_OF(struct datum)};
    FOR_EACH_POINTER (const struct probe, probe, options->probes) {
        unsigned count = 1;
        FOR_EACH_POINTER (const struct shape, shape, probe->layout->shapes)
            count += shape_inner_data(shape);
        g_array_set_size(delivery->room, MAX(delivery->room->len, count));
    }
    epoll_ctl(delivery->epoll, EPOLL_CTL_ADD, options->maps->descriptors[MAP_RING],
              &(struct epoll_event){.events = EPOLLIN | EPOLLET});
    epoll_ctl(delivery->epoll, EPOLL_CTL_ADD, inner->operations->descriptor(inner),
              &(struct epoll_event){.events = EPOLLIN | EPOLLET});
    return delivery;
}

void delivery_free(struct delivery *delivery)
{
    close_descriptor(&delivery->epoll);
    g_array_unref(delivery->pending);
    g_array_unref(delivery->fields);
    g_array_unref(delivery->room);
    g_free(delivery);
}

int delivery_descriptor(const struct delivery *delivery)
{
    return delivery->epoll;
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

/* As perf would have sampled it. */
static void add_stack(struct delivery *delivery, const struct stack_inputs *inputs,
                      struct bytes record, struct sample *sample)
{
    const struct arch *arch = delivery->options.host->arch;
    struct bytes saved = packed_input(record, inputs->registers);

    for (unsigned i = 0; i < arch->register_count; i++) {
        uint64_t below =
            delivery->options.sample_registers & (REGISTER_BIT(arch->sample_registers[i]) - 1);
        delivery->registers[__builtin_popcountll(below)] =
            bytes_number(saved, arch->saved_registers[i] * sizeof(uint64_t), sizeof(uint64_t));
    }
    bool has_user_side = bytes_number(
        saved, arch->saved_registers[arch->stack_pointer] * sizeof(uint64_t), sizeof(uint64_t));
    sample->registers = has_user_side ? delivery->registers : NULL;
    sample->stack = packed_input(record, inputs->stack);
    sample->go_stack = packed_input(record, inputs->go_stack);
    sample->chain = delivery->chain;
    add_to_chain(sample, delivery->chain, PERF_CONTEXT_KERNEL,
                 packed_input(record, inputs->kernel_chain));
    add_to_chain(sample, delivery->chain, PERF_CONTEXT_USER,
                 packed_input(record, inputs->frame_chain));
}

static void read_fields(struct delivery *delivery, const struct probe *probe, struct bytes record,
                        struct hit *hit)
{
    const GPtrArray *shapes = probe->layout->shapes;
    struct machine_state state = {.memory = record.data, .memory_size = record.size};
    struct datum *room = (void *)delivery->room->data;
    GArray *fields = delivery->fields;

    if (fields->len != shapes->len)
        g_array_set_size(fields, shapes->len);
    for (unsigned i = 0; i < shapes->len; i++)
        g_array_index(fields, struct datum, i) = datum_of_shape(shapes->pdata[i], &state, &room);
    if (probe->tracepoint) {
        struct datum raw = g_array_index(fields, struct datum, 0);
        GArray *own =
            tracefs_engine_decode(delivery->options.tracefs_engine, probe->tracepoint->format,
                                  bytes_at(raw.text, raw.size));
        g_array_prepend_vals(g_array_remove_index(fields, 0), own->data, own->len);
    }
    hit->fields = (void *)fields->data;
    hit->field_count = fields->len;
}

/* The counts only grow, though records may carry them out of order. */
static void tell_of_losses(struct delivery *delivery, uint32_t lost, uint32_t shown,
                           const struct hit_sink *sink)
{
    if ((int32_t)(lost - delivery->lost) > 0) {
        delivery->lost = lost;
        sink->broken(sink->state, STREAM_SAMPLES);
    }
    if ((int32_t)(shown - delivery->lost_shown) > 0) {
        sink->lost(sink->state, STREAM_SAMPLES, shown - delivery->lost_shown);
        delivery->lost_shown = shown;
    }
}

static void deliver(struct delivery *delivery, struct bytes record, const struct hit_sink *sink)
{
    const struct record_header *header = (const void *)record.data;
    const struct probe *probe = delivery->options.probes->pdata[header->probe];
    struct sample sample = {
        .time = header->time, .pid = (int)header->pid, .tid = (int)header->tid, .cpu = header->cpu};
    struct hit hit = {.owner = probe->watch.owner, .sample = &sample};

    tracefs_engine_drain_until(delivery->options.tracefs_engine, header->time, sink);
    tell_of_losses(delivery, header->lost, header->lost_shown, sink);
    if (probe->layout->stack.stack)
        add_stack(delivery, &probe->layout->stack, record, &sample);
    read_fields(delivery, probe, record, &hit);
    sink->hit(sink->state, &hit);
}

/* Those that lie before `end` in the ring, or as many as are taken at once. */
static void gather(struct delivery *delivery, uint64_t end)
{
    GArray *all = g_array_set_size(delivery->pending, 0);
    struct pending next = {.end = delivery->position};
    uint64_t earliest = UINT64_MAX;

    while (next.end != end && all->len < MOST_AT_ONCE &&
           (next.record = bpf_ring_read(&delivery->options.maps->ring, &next.end)).data) {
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
 * The ring is nearly in time order. This delivers it run by run, where a run ends once nothing
 * after it is earlier, and stops at one that goes past the limit. Returns how many it has
 * delivered.
 */
static unsigned deliver_runs(struct delivery *delivery, unsigned most, uint64_t limit,
                             const struct hit_sink *sink)
{
    struct pending *all = (void *)delivery->pending->data;
    struct bpf_ring *ring = &delivery->options.maps->ring;
    unsigned start = 0;
    uint64_t latest = 0;

    for (unsigned i = 0; i < delivery->pending->len && start < most && all[i].time <= limit; i++) {
        latest = MAX(latest, all[i].time);
        if (i + 1 < delivery->pending->len && all[i + 1].earliest_from_here < latest)
            continue;
        delivery->position = all[i].end;
        if (i > start)
            qsort(all + start, i + 1 - start, sizeof(*all), compare_pending);
        for (; start <= i; start++)
            deliver(delivery, all[start].record, sink);
        /* The writers read this line of memory for every record, so it is not touched for each. */
        if (delivery->position - *ring->tail > ring->size / 64)
            bpf_ring_release(ring, delivery->position);
    }
    bpf_ring_release(ring, delivery->position);
    return start;
}

/* Returns the time up to which nothing is left. */
static uint64_t deliver_until(struct delivery *delivery, uint64_t limit,
                              const struct hit_sink *sink)
{
    const struct maps *maps = delivery->options.maps;
    struct control control = *maps->control;
    uint64_t end = __atomic_load_n(maps->ring.head, __ATOMIC_ACQUIRE);
    unsigned count, most;

    do {
        gather(delivery, end);
        /* The last of a full batch may belong among those of the next. */
        most = delivery->pending->len == MOST_AT_ONCE ? MOST_AT_ONCE * 7 / 8 : UINT_MAX;
        count = deliver_runs(delivery, most, limit, sink);
    } while (count >= most);
    if (count < delivery->pending->len)
        return MIN(limit,
                   g_array_index(delivery->pending, struct pending, count).earliest_from_here);
    /* No later record has come to tell of the last losses. */
    if (delivery->position == end)
        tell_of_losses(delivery, control.lost, control.lost_shown, sink);
    return limit;
}

void delivery_drain(struct delivery *delivery, const struct hit_sink *sink)
{
    const struct maps *maps = delivery->options.maps;
    struct epoll_event ready[2];
    int woken = epoll_wait(delivery->epoll, ready, G_N_ELEMENTS(ready), 0);
    bool is_hurried = woken > 0 || *maps->ring.head - delivery->position >= maps->ring.size / 8;
    uint64_t limit =
        g_get_monotonic_time() * 1000 - (is_hurried ? HURRIED_NANOSECONDS : PATIENT_NANOSECONDS);

    limit = deliver_until(delivery, limit, sink);
    tracefs_engine_catch_up(delivery->options.tracefs_engine, limit, sink);
    __atomic_store_n(&maps->control->wants_wakeup, true, __ATOMIC_RELAXED);
}

void delivery_finish(struct delivery *delivery, const struct hit_sink *sink)
{
    struct engine *inner = delivery->options.tracefs_engine;
    deliver_until(delivery, UINT64_MAX, sink);
    inner->operations->finish(inner, sink);
}
