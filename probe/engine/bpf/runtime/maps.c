#include "maps.h"

#include "../compile/program_packing.h"
#include "kernel/cpus.h"
#include "kernel/memory_costs.h"

#include <errno.h>
#include <sys/mman.h>

enum {
    SMALLEST_RING = 8 << 20,
    RING_BYTES_PER_CPU = 1 << 20,
    LARGEST_RING = 128 << 20,
    STACKS_FACTOR = 8
};
enum { TALLIES_RING = 256 << 10, MOST_RING = 1 << 30 };
enum { SPAN_TABLE_BYTES = 8 << 20, FEWEST_SPANS = 4096, MOST_SPANS = 32768, SPANS_PER_CPU = 256 };
enum { SPAN_TABLE_BYTES_ON_DEMAND = 128 << 20, MOST_SPANS_ON_DEMAND = 131072 };
enum {
    RING_BEFORE_BACKLOG = 16 << 20,
    MOST_TASKS = 32768,
    MOST_TALLIES = 131072,
    MOST_BUCKETS = 4 * MOST_TALLIES,
    MOST_PREALLOCATED_TALLIES = 32768,
    FEWEST_TALLIES = 1024
};

static bool is_delivered(const struct probe *probe)
{
    return !probe->is_save && !probe->watch.is_tallied && !probe->watch.edge &&
           !probe_opens_spans(probe);
}

static size_t default_ring_bytes(const GPtrArray *probes, size_t online)
{
    size_t usual = MAX(SMALLEST_RING, online * RING_BYTES_PER_CPU), bytes = TALLIES_RING;
    FOR_EACH_POINTER (const struct probe, probe, probes) {
        bool has_stack = probe->layout->stack.stack ||
                         (probe_closes_spans(probe) && probe->watch.span->pairing->keeps_stacks);
        if (is_delivered(probe))
            bytes = MAX(bytes, has_stack ? STACKS_FACTOR * usual : usual);
    }
    return MIN(bytes, LARGEST_RING);
}

struct map_requirements {
    unsigned record_bytes, span_bytes;
    bool may_be_preempted, opens_spans_in_kernel, follows_tasks, has_watchpoints;
};

static struct map_requirements needs_of(const GPtrArray *probes,
                                        const struct attachment *attachment)
{
    struct map_requirements needs = {0};
    FOR_EACH_POINTER (const struct probe, probe, probes) {
        const struct stage *saving = &probe->layout->saving;
        needs.record_bytes = MAX(needs.record_bytes, probe->layout->most_bytes);
        if (probe->is_save)
            needs.span_bytes = MAX(needs.span_bytes, stage_bytes(saving));
        if (probe->retry_kind)
            needs.span_bytes = MAX(needs.span_bytes, stage_bytes(&probe->layout->own));
        if (probe->watch.functions)
            needs.span_bytes = MAX(needs.span_bytes, sizeof(struct gate_state));
        if (probe_opens_spans(probe))
            needs.span_bytes = MAX(needs.span_bytes, probe->layout->most_bytes);
        if (probe->watch.edge)
            needs.span_bytes = MAX(needs.span_bytes, sizeof(struct open_call_state));
        if (probe->watch.wait || probe_follows_object(probe))
            needs.span_bytes = MAX(needs.span_bytes, WORD_BYTES);
        needs.opens_spans_in_kernel |= probe->watch.functions || probe->watch.wait ||
                                       ((probe->is_save || probe->watch.edge ||
                                         probe_opens_spans(probe) || probe_follows_object(probe)) &&
                                        !probe_is_user(probe) && !probe->system_call);
        needs.has_watchpoints |= probe->sampler == SAMPLER_WATCHPOINT;
        needs.may_be_preempted |= probe_may_be_preempted(probe);
        needs.follows_tasks |= attachment->scope.pid && probe_reach(probe) == REACH_KERNEL;
    }
    return needs;
}

/* Describes the maps whose sizes depend only on the probes. */
static void describe_maps(struct bpf_map_request *requests, const struct host *host,
                          const GPtrArray *probes, const struct attachment *attachment)
{
    struct map_requirements needs = needs_of(probes, attachment);
    /* A copy that begins just inside the record may go on for a page. */
    unsigned scratch_bytes = sizeof(struct workspace) + needs.record_bytes + (size_t)2 * PAGE_BYTES;

    requests[MAP_DISPATCH] = (struct bpf_map_request){.type = BPF_MAP_TYPE_HASH,
                                                      .name = "cprobe_dispatch",
                                                      .key_bytes = sizeof(struct dispatch_key),
                                                      .value_bytes = sizeof(struct dispatch_value),
                                                      .entries = 2 * probes->len};
    requests[MAP_COUNTERS] = (struct bpf_map_request){.type = BPF_MAP_TYPE_ARRAY,
                                                      .name = "cprobe_counters",
                                                      .key_bytes = sizeof(uint32_t),
                                                      .value_bytes = sizeof(struct probe_counters),
                                                      .entries = probes->len,
                                                      .flags = BPF_F_MMAPABLE};
    requests[MAP_SCRATCH] = (struct bpf_map_request){
        .type = BPF_MAP_TYPE_ARRAY,
        .name = "cprobe_scratch",
        .key_bytes = sizeof(uint32_t),
        .value_bytes = scratch_bytes,
        .entries = host->cpus + (needs.may_be_preempted ? PREEMPTIBLE_SLOTS : 0)};
    /*
     * Allocation on demand can fail while interrupts are disabled, which they never are in a
     * uprobe or a system call.
     */
    bool grows_on_demand = host->support.is_modern && !needs.opens_spans_in_kernel;
    requests[MAP_SPANS] = (struct bpf_map_request){.type = BPF_MAP_TYPE_HASH,
                                                   .flags = grows_on_demand ? BPF_F_NO_PREALLOC : 0,
                                                   .name = "cprobe_spans",
                                                   .key_bytes = sizeof(struct span_key),
                                                   .value_bytes = needs.span_bytes,
                                                   .entries = host->span_capacity};
    requests[MAP_DOORBELL] =
        (struct bpf_map_request){.type = BPF_MAP_TYPE_RINGBUF,
                                 .name = "cprobe_doorbell",
                                 .entries = needs.has_watchpoints ? sysconf(_SC_PAGESIZE) : 0};
    requests[MAP_TASKS] =
        (struct bpf_map_request){.type = BPF_MAP_TYPE_HASH,
                                 .name = "cprobe_tasks",
                                 .key_bytes = sizeof(uint64_t),
                                 .value_bytes = 1,
                                 .entries = needs.follows_tasks ? MOST_TASKS : 0,
                                 .flags = host->support.is_modern ? BPF_F_NO_PREALLOC : 0};
}

/* Older kernels cannot safely allocate in a probe. */
static struct bpf_map_request describe_tallies(const struct host *host, unsigned rows)
{
    return (struct bpf_map_request){.type = BPF_MAP_TYPE_HASH,
                                    .name = "cprobe_tallies",
                                    .key_bytes = host->tally_key_bytes,
                                    .value_bytes = sizeof(struct tally_value),
                                    .flags = host->support.is_modern ? BPF_F_NO_PREALLOC : 0,
                                    .entries = rows};
}

static bool fit_tallies(struct host *host, const GPtrArray *probes, struct memory_budget *budget,
                        GError **error)
{
    unsigned wanted = MOST_TALLIES;

    FOR_EACH_POINTER (const struct probe, probe, probes) {
        if (!probe->watch.is_tallied || probe->is_save)
            continue;
        host->tally_key_bytes = MAX(host->tally_key_bytes,
                                    tally_key_bytes(probe->layout->shapes, probe->watch.key_count));
        /* Each bucket of a key takes a row, until cprobe next empties the map. */
        if (probe->watch.has_amount && probe->watch.key_count)
            wanted = MOST_BUCKETS;
    }
    if (!host->tally_key_bytes)
        return true;
    struct bpf_map_request one_row = describe_tallies(host, 1);
    struct memory_request request = {.what = "table rows",
                                     .unit_bytes = bpf_map_bytes(&one_row),
                                     .wanted = host->support.is_modern ? wanted
                                                                       : MOST_PREALLOCATED_TALLIES,
                                     .least = FEWEST_TALLIES};
    host->tally_rows = memory_budget_fit(budget, request, error);
    return host->tally_rows;
}

static bool fit_spans(struct host *host, struct bpf_map_request entries,
                      struct memory_budget *budget, GError **error)
{
    if (!entries.value_bytes)
        return true;
    unsigned usual = entries.flags & BPF_F_NO_PREALLOC
                         ? CLAMP(SPAN_TABLE_BYTES_ON_DEMAND / entries.value_bytes, FEWEST_SPANS,
                                 MOST_SPANS_ON_DEMAND)
                         : CLAMP(SPAN_TABLE_BYTES / entries.value_bytes, FEWEST_SPANS, MOST_SPANS);
    unsigned for_cpus = host->cpus * SPANS_PER_CPU;

    entries.entries = MAX(usual, for_cpus);
    struct memory_request request = {.what = "entries of open calls",
                                     .unit_bytes = bpf_map_bytes(&entries) / entries.entries + 1,
                                     .wanted = entries.entries,
                                     .least = MAX(FEWEST_SPANS, for_cpus)};
    host->span_capacity = memory_budget_fit(budget, request, error);
    return host->span_capacity;
}

/* There is one ring buffer for all CPUs, and its size is a power of two. */
static size_t ring_for_all(size_t bytes)
{
    size_t allowed = CLAMP(bytes, (size_t)sysconf(_SC_PAGESIZE), MOST_RING);
    return bytes ? (size_t)1 << (g_bit_storage(allowed) - 1) : 0;
}

static bool fit_ring(struct host *host, const GPtrArray *probes,
                     const struct sampler_options *scope, GError **error)
{
    size_t online = online_cpus();
    struct buffer_size size = {.chosen = ring_for_all(scope->ring_size.chosen * online),
                               .usual = ring_for_all(scope->ring_size.usual * online
                                                         ?: default_ring_bytes(probes, online))};

    host->ring_bytes = memory_budget_fit_buffers(scope->budget, size, 1, error);
    if (!host->ring_bytes)
        return false;
    /* A recording that asks for a large default expects bursts, and seldom needs all of it. */
    if (scope->ring_size.usual && !size.chosen && host->ring_bytes > RING_BEFORE_BACKLOG) {
        host->backlog_bytes = host->ring_bytes - RING_BEFORE_BACKLOG;
        host->ring_bytes = RING_BEFORE_BACKLOG;
    }
    FOR_EACH_POINTER (const struct probe, probe, probes) {
        const struct record_layout *layout = probe->layout;
        /* Strings seldom use all their space. */
        size_t needed = layout->most_bytes - layout->own.packed_bytes - layout->entry.packed_bytes +
                        BPF_RINGBUF_HDR_SZ;
        if (is_delivered(probe) && needed >= host->ring_bytes)
            return FAIL(error, ERROR_FAILED,
                        "A buffer of %zu KiB cannot hold one event of %s%s. Raise --buffer-size to "
                        "%zu or more%s.",
                        scope->ring_size.chosen >> 10, probe->watch.name,
                        layout->stack.stack ? " with its stack" : "",
                        (size_t)1 << g_bit_storage(needed) >> 10,
                        layout->stack.stack ? ", or copy less with --call-graph" : "");
    }
    return true;
}

/* The maps that can shrink are sized last, and each gets a share of the remaining budget. */
bool maps_choose_sizes(struct host *host, const GPtrArray *probes,
                       const struct attachment *attachment, GError **error)
{
    struct memory_budget *budget = attachment->scope.budget;
    struct bpf_map_request requests[MAP_COUNT] = {0};
    size_t bytes = 0;

    host->cpus = possible_cpus();
    host->span_capacity = 0;
    describe_maps(requests, host, probes, attachment);
    for (unsigned i = 0; i < MAP_COUNT; i++)
        bytes += requests[i].entries ? bpf_map_bytes(&requests[i]) : 0;
    return memory_budget_take(budget, "BPF maps", bytes, error) &&
           fit_spans(host, requests[MAP_SPANS], budget, error) &&
           fit_tallies(host, probes, budget, error) &&
           fit_ring(host, probes, &attachment->scope, error);
}

static void *share_array(int map, size_t bytes, GError **error)
{
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, map, 0);
    if (memory == MAP_FAILED)
        return FAIL_NULL(error, ERROR_FAILED, "Cannot map a BPF map: %s.", g_strerror(errno));
    return memory;
}

bool maps_open(struct maps *maps, const struct host *host, const GPtrArray *probes,
               const struct attachment *attachment, GError **error)
{
    struct bpf_map_request requests[MAP_COUNT] = {
        [MAP_CONTROL] = {.type = BPF_MAP_TYPE_ARRAY,
                         .name = "cprobe_control",
                         .key_bytes = sizeof(uint32_t),
                         .value_bytes = sizeof(struct control) + host->constants->len,
                         .entries = 1,
                         .flags = BPF_F_MMAPABLE},
        [MAP_RING] = {.type = BPF_MAP_TYPE_RINGBUF,
                      .name = "cprobe_ring",
                      .entries = host->ring_bytes},
        [MAP_TALLIES] = describe_tallies(host, host->tally_rows)};

    if (!memory_budget_take(attachment->scope.budget, "BPF maps",
                            bpf_map_bytes(&requests[MAP_CONTROL]), error))
        return false;
    describe_maps(requests, host, probes, attachment);
    *maps = (struct maps){.control_bytes = requests[MAP_CONTROL].value_bytes,
                          .span_bytes = requests[MAP_SPANS].value_bytes,
                          .counters_bytes = probes->len * sizeof(struct probe_counters)};
    memset(maps->descriptors, -1, sizeof(maps->descriptors));
    for (unsigned i = 0; i < MAP_COUNT; i++) {
        if (requests[i].entries && (maps->descriptors[i] = bpf_make_map(&requests[i], error)) < 0)
            return false;
    }
    maps->control = share_array(maps->descriptors[MAP_CONTROL], maps->control_bytes, error);
    if (!maps->control)
        return false;
    maps->counters = share_array(maps->descriptors[MAP_COUNTERS], maps->counters_bytes, error);
    if (!maps->counters)
        return false;
    if (host->constants->len)
        memcpy(maps->control + 1, host->constants->data, host->constants->len);
    return bpf_ring_map(&maps->ring, maps->descriptors[MAP_RING], host->ring_bytes, error);
}

void maps_close(struct maps *maps)
{
    if (!maps->control_bytes)
        return;
    if (maps->control)
        munmap(maps->control, maps->control_bytes);
    if (maps->counters)
        munmap(maps->counters, maps->counters_bytes);
    bpf_ring_unmap(&maps->ring);
    for (unsigned i = 0; i < MAP_COUNT; i++)
        close_descriptor(&maps->descriptors[i]);
    *maps = (struct maps){0};
}
