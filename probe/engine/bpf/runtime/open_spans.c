#include "open_spans.h"

/* A value can hold a copy of a stack, so only the keys are kept while they are sorted. */
struct listed_span {
    struct span_key key;
    uint64_t time;
};

static bool collect_span(const void *key, const void *value, void *spans)
{
    struct listed_span span = {.key = *(const struct span_key *)key};

    if (is_kind_of_pairing(span.key.kind)) {
        span.time = ((const struct record_header *)value)->time;
        g_array_append_val((GArray *)spans, span);
    }
    return false;
}

static int compare_times(const void *a, const void *b)
{
    return COMPARE(((const struct listed_span *)a)->time, ((const struct listed_span *)b)->time);
}

/* A condition that needs the closing hit is undecided, and does not rule the span out. */
static bool is_ruled_out(const struct expr *condition, struct bytes record, uint64_t now)
{
    uint64_t address = (uintptr_t)record.data, holds;
    uint64_t contexts[CONTEXT_COUNT] = {
        [CONTEXT_TIME] = now, [CONTEXT_OPENING] = address + CARRIED_BLOCK_OFFSET};
    const struct record_header *header = (const void *)record.data;
    struct machine_state state = {.memory = record.data,
                                  .memory_address = address,
                                  .memory_size = record.size,
                                  .contexts = contexts};

    contexts[CONTEXT_PID] = header->pid;
    contexts[CONTEXT_TID] = header->tid;
    contexts[CONTEXT_CPU] = header->cpu;
    return condition && expr_evaluate(condition, &state, &holds) && !holds;
}

static const struct probe *find_listing_closer(const GPtrArray *probes)
{
    FOR_EACH_POINTER (const struct probe, probe, probes) {
        if (probe_closes_spans(probe) && probe->watch.span->pairing->lists_open)
            return probe;
    }
    return NULL;
}

void open_spans_deliver(const struct open_span_listing *listing, const struct hit_sink *sink)
{
    const struct probe *closer = find_listing_closer(listing->probes);
    if (!closer)
        return;
    int map = listing->maps->descriptors[MAP_SPANS];
    size_t value_bytes = listing->maps->span_bytes;
    g_autoptr(GArray) spans = ARRAY_OF(struct listed_span);
    g_autofree uint8_t *value = g_malloc(value_bytes);
    struct bytes record = bytes_at(value, value_bytes);

    bpf_map_sweep(map, sizeof(struct span_key), value_bytes, collect_span, spans);
    g_array_sort(spans, compare_times);
    FOR_EACH (struct listed_span, span, spans) {
        uint64_t now = MAX(listing->stop_time, span->time);

        if (bpf_map_get(map, &span->key, value) &&
            !is_ruled_out(closer->span_condition, record, now))
            sink->still_open(sink->state, ring_reader_decode_opening(listing->reader, record),
                             now - span->time);
    }
}
