/* Starts what the probes of a wait_plan need besides their programs. */
#include "bpf_engine_private.h"

#include "compile/emit_waits.h"
#include "kernel/cpu_clock.h"
#include "kernel/processes.h"

/* A thread that turns out to be running closes this span at the end of its next wait. */
static bool open_waits_of_existing_threads(const struct bpf_engine *own, GError **error)
{
    g_autoptr(GArray) threads = threads_of_all(own->attachment->scope.pids);
    g_autofree void *value = g_malloc0(own->maps.span_bytes);

    FOR_EACH (int, thread, threads) {
        struct span_key key = key_of_waiting_thread(*thread);

        if (!bpf_map_put(own->maps.descriptors[MAP_SPANS], &key, value))
            return FAIL(error, ERROR_FAILED, "The table of open waits cannot hold %u threads.",
                        threads->len);
    }
    return true;
}

bool bpf_start_waits(struct bpf_engine *own, GError **error)
{
    FOR_EACH (struct loaded_program, loaded, own->programs) {
        if (loaded->program->first->sampler == SAMPLER_CPU_CLOCK &&
            !cpu_clock_start(loaded->descriptor, own->timers, error))
            return false;
    }
    FOR_EACH_POINTER (const struct probe, probe, own->probes) {
        if (probe->watch.wait && probe->watch.wait->covers_existing_threads &&
            !own->attachment->scope.from_exec)
            return open_waits_of_existing_threads(own, error);
    }
    return true;
}

void bpf_stop_samplers(struct bpf_engine *own)
{
    if (own->watchpoints)
        watchpoints_stop(own->watchpoints);
    FOR_EACH (int, descriptor, own->timers)
        close(*descriptor);
    g_array_set_size(own->timers, 0);
}
