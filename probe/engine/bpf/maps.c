#include "maps.h"

#include "programs.h"

#include <errno.h>
#include <sys/mman.h>

enum {
    SMALLEST_RING = 8 << 20,
    RING_BYTES_PER_CPU = 1 << 20,
    LARGEST_RING = 128 << 20,
    STACKS_FACTOR = 8
};
enum { TALLIES_RING = 256 << 10, MOST_RING = 1 << 30 };
enum { SAVED_BYTES = 8 << 20, FEWEST_SAVED = 4096, MOST_SAVED = 32768, SAVED_PER_CPU = 256 };
enum { MOST_TASKS = 32768, MOST_TALLIES = 131072, MOST_TALLIES_MADE_AHEAD = 32768 };

static size_t default_ring_bytes(const GPtrArray *probes, size_t online)
{
    size_t usual = MAX(SMALLEST_RING, online * RING_BYTES_PER_CPU), bytes = TALLIES_RING;
    FOR_EACH_POINTER (const struct probe, probe, probes) {
        if (!probe->is_save && !probe->watch.is_tallied)
            bytes = MAX(bytes, probe->layout->stack.stack ? STACKS_FACTOR * usual : usual);
    }
    return MIN(bytes, LARGEST_RING);
}

bool maps_size_up(struct host *host, const GPtrArray *probes, const struct attachment *attachment,
                  GError **error)
{
    size_t online = sysconf(_SC_NPROCESSORS_ONLN), each = attachment->scope.ring_bytes;
    size_t wanted = each ? CLAMP(each * online, (size_t)sysconf(_SC_PAGESIZE), MOST_RING)
                         : default_ring_bytes(probes, online);

    host->cpus = bpf_possible_cpus();
    host->ring_bytes = (size_t)1 << (g_bit_storage(wanted) - 1);
    FOR_EACH_POINTER (const struct probe, probe, probes) {
        const struct record_layout *layout = probe->layout;
        /* Texts seldom take all their room. */
        size_t needed =
            layout->most_bytes - layout->own.room - layout->entry.room + BPF_RINGBUF_HDR_SZ;
        if (probe->watch.is_tallied && !probe->is_save)
            host->tally_key_bytes =
                MAX(host->tally_key_bytes, tally_key_bytes(layout->shapes, probe->watch.key_count));
        else if (!probe->is_save && needed >= host->ring_bytes)
            return FAIL(error, ERROR_FAILED,
                        "A buffer of %zu KiB cannot hold one event of %s%s. Raise --buffer-size to "
                        "%zu or more%s.",
                        each >> 10, probe->watch.name, layout->stack.stack ? " with its stack" : "",
                        (size_t)1 << g_bit_storage(needed) >> 10,
                        layout->stack.stack ? ", or copy less with --call-graph" : "");
    }
    return true;
}

struct needs_of_probes {
    unsigned record_bytes, saved_bytes;
    bool has_uprobes, follows_tasks, has_gates;
};

static struct needs_of_probes needs_of(const GPtrArray *probes, const struct attachment *attachment)
{
    struct needs_of_probes needs = {0};
    FOR_EACH_POINTER (const struct probe, probe, probes) {
        const struct stage *saving = &probe->layout->saving;
        needs.record_bytes = MAX(needs.record_bytes, probe->layout->most_bytes);
        if (probe->is_save)
            needs.saved_bytes =
                MAX(needs.saved_bytes, saving->fixed_end - saving->start + saving->room);
        needs.has_uprobes |= probe_is_user(probe);
        needs.has_gates |= probe->watch.functions != NULL;
        needs.follows_tasks |= attachment->scope.pid && probe_reach(probe) == REACH_KERNEL;
    }
    return needs;
}

static void describe_maps(struct bpf_map_request *requests, const struct host *host,
                          struct needs_of_probes needs)
{
    /* A copy that begins just inside the record may go on for a page. */
    unsigned scratch_bytes = sizeof(struct workspace) + needs.record_bytes + (size_t)2 * PAGE_BYTES;
    unsigned saved = CLAMP(SAVED_BYTES / MAX(needs.saved_bytes, 1), FEWEST_SAVED, MOST_SAVED);

    requests[MAP_SCRATCH] =
        (struct bpf_map_request){.type = BPF_MAP_TYPE_ARRAY,
                                 .name = "cprobe_scratch",
                                 .key_bytes = sizeof(uint32_t),
                                 .value_bytes = scratch_bytes,
                                 .entries = host->cpus + (needs.has_uprobes ? SLEEPERS_SLOTS : 0)};
    requests[MAP_RING] = (struct bpf_map_request){
        .type = BPF_MAP_TYPE_RINGBUF, .name = "cprobe_ring", .entries = host->ring_bytes};
    /* What is saved for a call that never returns is pushed out in the end. */
    requests[MAP_ENTRIES] = (struct bpf_map_request){
        .type = BPF_MAP_TYPE_LRU_HASH,
        .name = "cprobe_entries",
        .key_bytes = sizeof(struct entry_key),
        .value_bytes = needs.saved_bytes,
        .entries = needs.saved_bytes ? MAX(saved, host->cpus * SAVED_PER_CPU) : 0};
    requests[MAP_TASKS] =
        (struct bpf_map_request){.type = BPF_MAP_TYPE_HASH,
                                 .name = "cprobe_tasks",
                                 .key_bytes = sizeof(uint64_t),
                                 .value_bytes = 1,
                                 .entries = needs.follows_tasks ? MOST_TASKS : 0,
                                 .flags = host->support.is_modern ? BPF_F_NO_PREALLOC : 0};
    requests[MAP_GATES] = (struct bpf_map_request){.type = BPF_MAP_TYPE_LRU_HASH,
                                                   .name = "cprobe_gates",
                                                   .key_bytes = sizeof(uint64_t),
                                                   .value_bytes = sizeof(struct gate_state),
                                                   .entries = needs.has_gates ? MOST_TASKS : 0};
    /* Older kernels cannot safely allocate in a probe. */
    requests[MAP_TALLIES] =
        (struct bpf_map_request){.type = BPF_MAP_TYPE_HASH,
                                 .name = "cprobe_tallies",
                                 .key_bytes = host->tally_key_bytes,
                                 .value_bytes = sizeof(struct tally_value),
                                 .flags = host->support.is_modern ? BPF_F_NO_PREALLOC : 0,
                                 .entries = !host->tally_key_bytes    ? 0
                                            : host->support.is_modern ? MOST_TALLIES
                                                                      : MOST_TALLIES_MADE_AHEAD};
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
        [MAP_DISPATCH] = {.type = BPF_MAP_TYPE_HASH,
                          .name = "cprobe_dispatch",
                          .key_bytes = sizeof(struct dispatch_key),
                          .value_bytes = sizeof(struct dispatch_value),
                          .entries = 2 * probes->len}};

    describe_maps(requests, host, needs_of(probes, attachment));
    *maps = (struct maps){.control_bytes = requests[MAP_CONTROL].value_bytes};
    memset(maps->descriptors, -1, sizeof(maps->descriptors));
    for (unsigned i = 0; i < MAP_COUNT; i++) {
        if (requests[i].entries && (maps->descriptors[i] = bpf_make_map(&requests[i], error)) < 0)
            return false;
    }
    void *control = mmap(NULL, maps->control_bytes, PROT_READ | PROT_WRITE, MAP_SHARED,
                         maps->descriptors[MAP_CONTROL], 0);
    if (control == MAP_FAILED)
        return FAIL(error, ERROR_FAILED, "Cannot map a BPF map: %s.", g_strerror(errno));
    maps->control = control;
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
    bpf_ring_unmap(&maps->ring);
    for (unsigned i = 0; i < MAP_COUNT; i++)
        close_descriptor(&maps->descriptors[i]);
    *maps = (struct maps){0};
}
