/* Chooses the sizes of a sampler's ring buffers, within the memory budget. */
#include "sampler_private.h"

#include "anchors.h"
#include "kernel/cpus.h"
#include "kernel/memory_costs.h"
#include "kernel/processes.h"

enum {
    ALL_RINGS_BYTES = 256 << 20,
    RING_BYTES = 16 << 20,
    MIN_DEFAULT_RING_BYTES = 1 << 20,
    NOTES_RING_BYTES = 512 << 10,
    /* Besides the stack copy, a sample holds registers, a call chain and a few fields. */
    STACK_SAMPLE_EXTRA_BYTES = 1536,
};

/*
 * A task's events need a ring on each CPU that might come online. Few do, so those rings are small.
 */
static const size_t offline_ring_bytes[STREAM_COUNT] = {
    [STREAM_NOTES] = 32 << 10, [STREAM_SAMPLES] = 128 << 10};

static size_t round_down_to_power_of_two(size_t bytes)
{
    return bytes ? (size_t)1 << (g_bit_storage(bytes) - 1) : 0;
}

size_t sampler_ring_bytes(const struct sampler *sampler, enum stream stream, int cpu)
{
    size_t bytes = sampler->ring_bytes[stream];
    return !sampler->has_started && cpu_is_online(cpu) ? bytes
                                                       : MIN(bytes, offline_ring_bytes[stream]);
}

static bool charge_events(const struct sampler *sampler, GError **error)
{
    const struct sampler_options *options = &sampler->options;
    g_autoptr(GArray) threads = threads_of_all(options->pids);
    size_t cpus = sysconf(_SC_NPROCESSORS_CONF), tasks = MAX(threads->len, 1);
    size_t on_each_task = options->with_notes ? cpus : 0, bytes = 0;

    FOR_EACH_POINTER (const struct sampled_event, event, sampler->events) {
        if (!event->program)
            on_each_task += cpus;
        else if (event->is_user)
            on_each_task++;
        bytes += PERF_EVENT_BYTES;
    }
    if (options->pid && sampler->has_uprobes)
        bytes += anchors_bytes(tasks);
    return memory_budget_take(options->budget, "perf events",
                              bytes + on_each_task * tasks * PERF_EVENT_BYTES, error);
}

static bool fit_rings(struct sampler *sampler, enum stream stream, struct buffer_size size,
                      GError **error)
{
    struct memory_budget *budget = sampler->options.budget;
    size_t cpus = sysconf(_SC_NPROCESSORS_CONF), online = MIN(online_cpus(), cpus);
    size_t fixed = cpus * sysconf(_SC_PAGESIZE) + (cpus - online) * offline_ring_bytes[stream];

    if (memory_budget_take(budget, "event buffers", fixed, error))
        sampler->ring_bytes[stream] = memory_budget_fit_buffers(budget, size, online, error);
    return sampler->ring_bytes[stream];
}

static struct buffer_size size_for_samples(const struct sampler *sampler)
{
    struct buffer_size asked = sampler->options.ring_size;
    size_t fair_share = MAX(ALL_RINGS_BYTES / online_cpus(), MIN_DEFAULT_RING_BYTES);
    size_t usual =
        asked.usual ?: MIN(fair_share, (size_t)RING_BYTES << (sampler->has_stacks ? 2 : 0));
    return (struct buffer_size){.chosen = round_down_to_power_of_two(asked.chosen),
                                .usual = round_down_to_power_of_two(usual)};
}

static bool check_stacks_fit(const struct sampler *sampler, GError **error)
{
    FOR_EACH_POINTER (struct sampled_event, event, sampler->events) {
        size_t needed = (size_t)event->stack_bytes + STACK_SAMPLE_EXTRA_BYTES;
        if (stack_is_wanted(event->stack_mode) && needed > sampler->ring_bytes[STREAM_SAMPLES])
            return FAIL(error, ERROR_FAILED,
                        "A buffer of %zu KiB cannot hold one event of %s with its stack. Raise "
                        "--buffer-size to %zu or more, or copy less with --call-graph.",
                        sampler->options.ring_size.chosen >> 10, event->name,
                        (size_t)1 << g_bit_storage(needed) >> 10);
    }
    return true;
}

bool sampler_choose_sizes(struct sampler *sampler, GError **error)
{
    struct buffer_size notes = {.usual = NOTES_RING_BYTES};
    bool has_samples = false;

    FOR_EACH_POINTER (const struct sampled_event, event, sampler->events)
        has_samples |= !event->program;
    return charge_events(sampler, error) &&
           (!sampler->options.with_notes || fit_rings(sampler, STREAM_NOTES, notes, error)) &&
           (!has_samples || fit_rings(sampler, STREAM_SAMPLES, size_for_samples(sampler), error)) &&
           check_stacks_fit(sampler, error);
}
