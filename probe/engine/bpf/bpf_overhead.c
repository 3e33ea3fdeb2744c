/* Measures the overhead of the BPF programs, and detaches some of them to reduce it. */
#include "bpf_engine_private.h"

#include "runtime/multi_links.h"
#include "runtime/task_tracker.h"

/* Groups that share an address share its cost. */
static void measure_attach_point(const struct attach_point *point, struct probe_counters *counters,
                                 struct load_reading *reading)
{
    struct load load = {0};
    if (!__atomic_load_n(&counters->hits, __ATOMIC_RELAXED))
        return;

    load_add(&load, point->first->trap,
             (double)__atomic_exchange_n(&counters->hits, 0, __ATOMIC_RELAXED));
    load.nanoseconds +=
        (double)HITS_PER_TIMING *
        (double)__atomic_exchange_n(&counters->timed_nanoseconds, 0, __ATOMIC_RELAXED);
    FOR_EACH (unsigned, group, point->groups)
        load_add(&reading->groups[*group], load, 1.0 / point->groups->len);
}

void bpf_measure(struct engine *engine, struct load_reading *reading)
{
    struct bpf_engine *own = bpf_engine_of(engine);

    own->tracefs_engine->operations->measure(own->tracefs_engine, reading);
    FOR_EACH (struct loaded_program, loaded, own->programs) {
        FOR_EACH (struct attach_point, point, loaded->program->points)
            measure_attach_point(point, &own->maps.counters[point->first_number], reading);
    }
    if (!own->programs->len)
        return;
    recent_processes_take(&own->maps.control->recent, reading->pids);
    task_tracker_drop_ended(&own->attachment->scope, own->maps.descriptors[MAP_TASKS]);
    spans_sweep(&own->sweeper, SWEEP_PERIODIC);
}

/* Returns whether the program has lost any attach point. */
static bool drop_unwanted_points(struct bpf_engine *own, struct loaded_program *loaded,
                                 const bool *is_off)
{
    struct program *program = loaded->program;
    unsigned count = loaded->point_count;

    for (unsigned i = program->points->len; i-- > 0;) {
        const struct attach_point *point = &g_array_index(program->points, struct attach_point, i);
        if (any_group_is_on(point->groups, is_off))
            continue;
        if (probe_has_call_number(point->first))
            bpf_map_drop(own->maps.descriptors[MAP_DISPATCH],
                         &(struct dispatch_key){.address = point->first->address,
                                                .program = loaded->number});
        g_array_remove_index(program->points, i);
    }
    loaded->point_count = program->points->len;
    return loaded->point_count < count;
}

bool bpf_withdraw(struct engine *engine, const bool *is_off)
{
    struct bpf_engine *own = bpf_engine_of(engine);
    bool removes_others = false;

    FOR_EACH (struct loaded_program, loaded, own->programs) {
        bool has_numbers = probe_has_call_number(loaded->program->first);

        if (loaded->program->first->sampler && is_off[loaded->program->first->watch.group])
            bpf_stop_samplers(own);
        if ((!loaded->link && !has_numbers) || !drop_unwanted_points(own, loaded, is_off))
            continue;
        /* A program skips the system calls that are no longer in MAP_DISPATCH. */
        if (!loaded->link || (has_numbers && loaded->program->points->len))
            continue;
        shared_link_suspend(loaded->link);
        loaded->is_withdrawn = loaded->program->points->len;
        removes_others |= loaded->is_withdrawn;
    }
    return own->tracefs_engine->operations->withdraw(own->tracefs_engine, is_off) || removes_others;
}

bool bpf_restore(struct engine *engine, const bool *is_off, const struct attachment *attachment,
                 GError **error)
{
    struct bpf_engine *own = bpf_engine_of(engine);

    /* While the probes were off, a call may have ended and another begun in its frame. */
    spans_sweep(&own->sweeper, SWEEP_DISCARD);
    if (!own->tracefs_engine->operations->restore(own->tracefs_engine, is_off, attachment, error))
        return false;
    FOR_EACH (struct loaded_program, loaded, own->programs) {
        if (!loaded->is_withdrawn || shared_link_has_ended(loaded->link))
            continue;
        int link = link_program(&own->host, loaded->program, loaded->descriptor, attachment, error);
        if (link < 0)
            return false;
        shared_link_set(loaded->link, link);
        loaded->is_withdrawn = false;
    }
    return true;
}
