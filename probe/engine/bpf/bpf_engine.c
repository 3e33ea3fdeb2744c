/*
 * Implements the operations of engine.h with BPF: it loads the programs, attaches them and reads
 * their results.
 */
#include "bpf_engine_private.h"

#include "base/open_files.h"
#include "compile/emit_program.h"
#include "compile/emit_retries.h"
#include "engine/tracefs_engine.h"
#include "engine/tracepoint_catalog.h"
#include "kernel/memory_costs.h"
#include "runtime/fentry_choice.h"
#include "runtime/fprobe_fallback.h"
#include "runtime/interrupt_support.h"
#include "runtime/multi_links.h"
#include "runtime/open_spans.h"
#include "runtime/return_hazards.h"
#include "runtime/ring_reader.h"
#include "runtime/tally_reader.h"
#include "runtime/task_tracker.h"

#include <poll.h>

static bool reconsider(struct engine *engine, const struct plan *plan)
{
    return false;
}

static const char *why_unsuitable(const struct engine *engine, const GError *cause)
{
    return bpf_engine_of(engine)->limitation
               ?: error_is(cause, ERROR_NEEDS_TRACEFS) ? cause->message
                                                       : NULL;
}

/*
 * A program on someone else's kprobe or uprobe gets the registers, and not the event's record. On
 * an older kernel, a tracepoint's program cannot copy the user stack.
 */
static bool can_compute_on(const struct engine *engine, const struct existing_event *event,
                           enum stack_mode stack_mode)
{
    return !event->probes->len &&
           (bpf_engine_of(engine)->host.support.is_modern || !stack_is_wanted(stack_mode));
}

static bool fail_rejected(const struct bpf_engine *own, const char *name, const GError *cause,
                          GError **error)
{
    bool shows_log = own->options.shows_verifier_log;
    return FAIL_WITH_HINT(
        error, ERROR_FAILED, shows_log ? error_hint(cause) : "Run it with -v for the details.",
        "The kernel rejected the BPF program for %s: %s. That is a fault in cprobe; "
        "--engine tracefs may avoid it.",
        name, cause->message);
}

static enum bpf_prog_type program_type_of(const struct probe *probe)
{
    if (probe->sampler)
        return BPF_PROG_TYPE_PERF_EVENT;
    if (probe->fentry)
        return BPF_PROG_TYPE_TRACING;
    if (probe->raw_tracepoint)
        return BPF_PROG_TYPE_RAW_TRACEPOINT;
    return probe->tracepoint ? BPF_PROG_TYPE_TRACEPOINT : BPF_PROG_TYPE_KPROBE;
}

static int load(struct bpf_engine *own, const struct program *program, unsigned number,
                const struct scope *scope, GError **error)
{
    const struct probe *first = program->first;
    g_autoptr(Assembly) code = program_assemble(&own->host, program, number, scope);
    g_autoptr(GArray) instructions = assembly_finish(code, own->maps.descriptors);
    g_autoptr(GArray) functions = assembly_functions(code);
    g_autoptr(GError) cause = NULL;
    struct bpf_program_request request = {
        .type = program_type_of(first),
        .attach_type = link_attach_type(first),
        .function_id = first->fentry ? first->fentry->id : 0,
        .flags = probe_is_user(first) && own->host.support.is_modern ? BPF_F_SLEEPABLE : 0,
        .instructions = instructions,
        .functions = functions};

    if (!memory_budget_take(scope->attachment->scope.budget, "BPF programs",
                            bpf_program_bytes(&request), error))
        return -1;
    int descriptor = bpf_load_program(&request, &cause);
    if (descriptor < 0)
        fail_rejected(own, first->watch.name, cause, error);
    return descriptor;
}

/* The link is created later, once a lease would detect a writer to its file. */
static void prepare_link(struct bpf_engine *own, struct loaded_program *loaded)
{
    const struct probe *first = loaded->program->first;
    loaded->link = arena_allocate(own->arena, sizeof(*loaded->link));
    if (first->is_linked && probe_is_user(first))
        tracefs_engine_lease_link(own->tracefs_engine, first->target->probe_path, loaded->link);
}

static bool make_links(struct bpf_engine *own, const struct attachment *attachment, GError **error)
{
    FOR_EACH (struct loaded_program, loaded, own->programs) {
        if (!loaded->link)
            continue;
        int link = link_program(&own->host, loaded->program, loaded->descriptor, attachment, error);
        if (link < 0)
            return false;
        shared_link_set(loaded->link, link);
    }
    return true;
}

static void attach_to_tracefs(struct bpf_engine *own, const struct program *program, int descriptor)
{
    const struct probe *first = program->first;
    g_autoptr(GPtrArray) addresses = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) groups = g_ptr_array_new();

    FOR_EACH (struct attach_point, point, program->points) {
        struct site site = {.target = point->first->target,
                            .address = point->first->address,
                            .marker = point->first->marker};
        if (first->phase == PHASE_EXEC)
            g_ptr_array_add(addresses, g_strdup(EXEC_COMMIT_FUNCTION));
        else if (probe_is_in_code(first))
            g_ptr_array_add(addresses, site_address_text(&site));
        g_ptr_array_add(groups, point->groups);
    }
    tracefs_engine_add_program(own->tracefs_engine,
                               &(struct program_probes){.name = first->watch.name,
                                                        .program = descriptor,
                                                        .tracepoint = first->tracepoint,
                                                        .is_user = probe_is_user(first),
                                                        .is_return = first->is_return,
                                                        .addresses = addresses,
                                                        .groups = groups});
}

/* A second hit for the same object finds it gone, and does nothing. */
static bool only_ends_objects(const struct bpf_engine *own, const struct program *program)
{
    FOR_EACH (struct attach_point, point, program->points) {
        for (unsigned i = 0; i < point->groups->len; i++) {
            const struct probe *probe = own->probes->pdata[point->first_number + i];
            const struct object_probe *object = probe->watch.object;
            if (!object || probe->is_save ||
                (object->step != WATCH_ENDS && object->step != OBJECT_ENDS &&
                 object->step != OBJECT_REUSED))
                return false;
        }
    }
    return true;
}

/*
 * The kernel skips a raw tracepoint's program if it interrupts itself, which is common where
 * objects are freed. With a copy each for a task, a softirq and a hardirq, one of them always runs.
 */
static unsigned copies_of(const struct bpf_engine *own, const struct program *program)
{
    enum { NESTING_LEVELS = 3 };
    return program->first->raw_tracepoint && only_ends_objects(own, program) ? NESTING_LEVELS : 1;
}

static const char *mechanism_of(const struct probe *probe)
{
    if (probe->fentry)
        return "fentry and fexit programs";
    if (probe->is_in_session)
        return "a kprobe session";
    if (!probe->is_linked)
        return NULL;
    return probe_is_user(probe) ? "a multi-uprobe link" : "a multi-kprobe link";
}

static bool load_copy(struct bpf_engine *own, struct program *program, unsigned number,
                      const struct scope *scope, GError **error)
{
    struct loaded_program loaded = {.program = program,
                                    .number = number,
                                    .point_count = program->points->len,
                                    .has_copies = copies_of(own, program) > 1,
                                    .descriptor = load(own, program, number, scope, error)};
    if (loaded.descriptor < 0)
        return false;
    if (link_attach_type(program->first) || program->first->raw_tracepoint)
        prepare_link(own, &loaded);
    else if (!program->first->sampler)
        attach_to_tracefs(own, program, loaded.descriptor);
    own->engine.mechanism = own->engine.mechanism ?: mechanism_of(program->first);
    g_array_append_val(own->programs, loaded);
    return true;
}

static bool load_programs(struct bpf_engine *own, const struct attachment *attachment,
                          GError **error)
{
    struct host *host = &own->host;
    struct scope scope = {
        .host = host, .attachment = attachment, .shares_pids = host->support.shares_pids};

    if (attachment->scope.cgroup && !host->support.is_modern)
        return FAIL(error, ERROR_FAILED,
                    "On this kernel BPF cannot read a task's cgroup. Try --engine tracefs.");
    interrupt_support_find(host, own->probes, attachment);
    if (!bpf_prepare_inside(own, &scope, error))
        return false;
    fentry_choose_probes(host, own->arena, own->probes);
    links_choose_probes(host, own->probes, attachment);
    if (!links_take_memory(own->probes, attachment->scope.budget, error) ||
        !ring_reader_take_memory(attachment->scope.budget, error))
        return false;
    GPtrArray *programs = maps_choose_sizes(host, own->probes, attachment, error)
                              ? programs_of_probes(host, own->probes, error)
                              : NULL;
    if (programs)
        arena_adopt(own->arena, programs, (GDestroyNotify)g_ptr_array_unref);
    if (!programs || !maps_open(&own->maps, host, own->probes, attachment, error))
        return false;
    for (unsigned i = 0; i < programs->len; i++) {
        struct step step = {.phase = "Loading BPF programs", .done = i, .total = programs->len};
        if (!checkpoint_pass(attachment->scope.checkpoint, step, error) ||
            !open_files_have_spare(FEW_SPARE_FILES, error))
            return false;
        for (unsigned left = copies_of(own, programs->pdata[i]); left; left--) {
            if (!load_copy(own, programs->pdata[i], i, &scope, error))
                return false;
        }
        if (!program_fill_dispatch(host, programs->pdata[i], i,
                                   own->maps.descriptors[MAP_DISPATCH]))
            return FAIL(error, ERROR_FAILED, "Cannot fill a BPF map: out of memory.");
    }
    scope.follows_tasks = own->maps.descriptors[MAP_TASKS] >= 0;
    FOR_EACH_POINTER (const struct probe, probe, own->probes)
        scope.has_gates |= probe_has_gate(probe);
    return task_tracker_start(&scope, own->maps.descriptors, own->links, error);
}

/* This comes last, as a trap that the programs ignored would leave the next with a stale old value.
 */
static bool start_watchpoints(struct bpf_engine *own, GError **error)
{
    FOR_EACH (struct loaded_program, loaded, own->programs) {
        if (loaded->program->first->sampler != SAMPLER_WATCHPOINT)
            continue;
        own->watchpoints = watchpoints_new(
            &(struct watchpoint_options){.watched = loaded->program->first->watch.object->watched,
                                         .program = loaded->descriptor,
                                         .maps = &own->maps,
                                         .host = &own->host,
                                         .scope = &own->attachment->scope});
        return watchpoints_start(own->watchpoints, error);
    }
    return true;
}

static bool attach(struct engine *engine, const struct attachment *attachment, GError **error)
{
    struct bpf_engine *own = bpf_engine_of(engine);
    struct engine *inner = own->tracefs_engine;

    own->attachment = attachment;
    own->diagnostics = attachment->diagnostics;
    if (fprobe_fallback_is_needed(own->options.tracefs, own->probes, attachment)) {
        own->fprobe_fallback = fprobe_fallback_new(inner, own->probes, attachment, error);
        if (!own->fprobe_fallback)
            return false;
    }
    if ((own->probes->len && !load_programs(own, attachment, error)) ||
        !inner->operations->attach(inner, attachment, error) ||
        !make_links(own, attachment, error) || !bpf_start_waits(own, error))
        return false;
    if (!own->probes->len)
        return true;
    own->ring_reader = ring_reader_new(
        &(struct ring_reader_options){
            .tracefs_engine = inner, .maps = &own->maps, .host = &own->host, .probes = own->probes},
        error);
    if (!own->ring_reader)
        return false;
    own->sweeper = (struct span_sweeper){
        .maps = &own->maps, .probes = own->probes, .shares_pids = own->host.support.shares_pids};
    own->maps.control->wants_wakeup = true;
    __atomic_store_n(&own->maps.control->is_on, true, __ATOMIC_SEQ_CST);
    return start_watchpoints(own, error);
}

static int descriptor(const struct engine *engine)
{
    const struct bpf_engine *own = bpf_engine_of(engine);
    return own->ring_reader ? ring_reader_descriptor(own->ring_reader)
                            : own->tracefs_engine->operations->descriptor(own->tracefs_engine);
}

static struct hit_sink own_sink(const struct bpf_engine *own, const struct hit_sink *sink)
{
    return own->fprobe_fallback ? fprobe_fallback_sink(own->fprobe_fallback, sink) : *sink;
}

static void drain(struct engine *engine, const struct hit_sink *sink)
{
    struct bpf_engine *own = bpf_engine_of(engine);
    struct hit_sink hits = own_sink(own, sink);

    if (own->ring_reader)
        ring_reader_drain(own->ring_reader, &hits);
    else
        own->tracefs_engine->operations->drain(own->tracefs_engine, &hits);
    if (tallies_need_collecting(&own->maps, &own->host))
        tallies_collect(&own->maps, &own->host, own->probes, sink);
}

bool bpf_engine_is_filling(const struct engine *engine)
{
    struct ring_reader *reader = bpf_engine_of(engine)->ring_reader;
    struct pollfd inner = {.fd = descriptor(engine), .events = POLLIN};

    return reader ? ring_reader_is_filling(reader) : poll(&inner, 1, 0) > 0;
}

uint64_t bpf_engine_drain_until(struct engine *engine, uint64_t limit, const struct hit_sink *sink)
{
    struct bpf_engine *own = bpf_engine_of(engine);

    if (own->ring_reader)
        return ring_reader_drain_until(own->ring_reader, limit, sink);
    tracefs_engine_catch_up(own->tracefs_engine, limit, sink);
    return limit;
}

static void collect(struct engine *engine, const struct hit_sink *sink)
{
    struct bpf_engine *own = bpf_engine_of(engine);
    tallies_collect(&own->maps, &own->host, own->probes, sink);
}

static void end_links(struct bpf_engine *own)
{
    FOR_EACH (struct loaded_program, loaded, own->programs) {
        if (loaded->link)
            shared_link_end(loaded->link);
    }
    FOR_EACH (int, descriptor, own->links)
        close(*descriptor);
    g_array_set_size(own->links, 0);
    bpf_stop_samplers(own);
}

/*
 * A gated function set also hooks functions that the programs themselves call. Missing those hits
 * is no loss, and neither is a hit that another copy of the program has taken.
 */
static uint64_t misses_of(const struct loaded_program *loaded)
{
    const struct probe *first = loaded->program->first;

    if (probe_has_gate(first) || loaded->has_copies)
        return 0;
    return bpf_program_misses(loaded->descriptor) +
           (first->is_linked && !probe_is_user(first) ? function_link_misses(loaded->link) : 0);
}

static uint64_t stop(struct engine *engine)
{
    struct bpf_engine *own = bpf_engine_of(engine);
    uint64_t missed = 0;

    if (own->ring_reader) {
        __atomic_store_n(&own->maps.control->is_on, false, __ATOMIC_SEQ_CST);
        own->stop_time = g_get_monotonic_time() * NANOSECONDS_PER_MICROSECOND;
        missed = own->maps.control->missed;
        spans_sweep(&own->sweeper, SWEEP_FINAL);
    }
    FOR_EACH (struct loaded_program, loaded, own->programs)
        missed += misses_of(loaded);
    end_links(own);
    return missed + own->tracefs_engine->operations->stop(own->tracefs_engine);
}

static void warn_of_tracepoint_limits(const struct bpf_engine *own)
{
    bool takes_compat_calls = false, wants_stacks = false;

    FOR_EACH_POINTER (const struct probe, probe, own->probes) {
        takes_compat_calls |=
            probe->system_call && strcmp(probe->system_call->name, OTHER_SYSTEM_CALLS) == 0;
        wants_stacks |= !probe_is_in_code(probe) && stack_is_wanted(probe->watch.stack_mode);
    }
    if (own->maps.control->compat_calls && !takes_compat_calls)
        diagnostics_warn(own->diagnostics, WARNING_MISSED_HITS,
                         "syscall:other records them, without their arguments.",
                         "a task made system calls in the 32-bit ABI, and no name matches those.");
    if (wants_stacks && !own->host.support.is_modern)
        diagnostics_warn(
            own->diagnostics, WARNING_OMITTED_VALUE, "-e records both parts.",
            "a tracepoint's stacks lack their user part, which BPF cannot copy before Linux 6.0.");
}

static void finish(struct engine *engine, const struct hit_sink *sink)
{
    struct bpf_engine *own = bpf_engine_of(engine);
    struct hit_sink hits = own_sink(own, sink);

    if (!own->ring_reader)
        return own->tracefs_engine->operations->finish(own->tracefs_engine, &hits);
    ring_reader_finish(own->ring_reader, &hits);
    open_spans_deliver(&(struct open_span_listing){.maps = &own->maps,
                                                   .probes = own->probes,
                                                   .reader = own->ring_reader,
                                                   .stop_time = own->stop_time},
                       sink);
    for (unsigned number = 0; number < own->probes->len; number++) {
        const struct probe *probe = own->probes->pdata[number];
        sink->counted(sink->state, probe->watch.owner, &own->maps.counters[number].counts);
    }
    bpf_report_inside(own, sink);
    if (own->watchpoints)
        watchpoints_report(own->watchpoints, own->diagnostics);
    return_hazards_report(&own->maps, own->probes, own->diagnostics);
    warn_of_tracepoint_limits(own);
    if (own->maps.control->unfollowed_tasks)
        diagnostics_warn(own->diagnostics, WARNING_MISSED_HITS, "Add -a.",
                         "%" PRIu64
                         " new tasks were not recorded, because the table of tasks was full.",
                         own->maps.control->unfollowed_tasks);
}

static void detach(struct engine *engine)
{
    struct bpf_engine *own = bpf_engine_of(engine);
    g_clear_pointer(&own->ring_reader, ring_reader_free);
    own->tracefs_engine->operations->detach(own->tracefs_engine);
    g_clear_pointer(&own->fprobe_fallback, fprobe_fallback_free);
    end_links(own);
    g_clear_pointer(&own->watchpoints, watchpoints_free);
    FOR_EACH (struct loaded_program, loaded, own->programs)
        close(loaded->descriptor);
    g_array_set_size(own->programs, 0);
    own->sweeper = (struct span_sweeper){0};
    maps_close(&own->maps);
}

static void free_engine(struct engine *engine)
{
    struct bpf_engine *own = bpf_engine_of(engine);
    engine_free(own->tracefs_engine);
    g_byte_array_unref(own->host.constants);
    g_ptr_array_unref(own->probes);
    g_hash_table_unref(own->saves);
    g_array_unref(own->programs);
    g_array_unref(own->links);
    g_array_unref(own->timers);
    arena_free(own->arena);
    existing_events_free(own->events);
    g_free(own);
}

static const struct engine_operations operations = {
    .reconsider = reconsider,
    .why_unsuitable = why_unsuitable,
    .can_compute_on = can_compute_on,
    .group = bpf_group,
    .add_site = bpf_add_site,
    .add_event = bpf_add_event,
    .add_return_addresses = bpf_add_return_addresses,
    .attach = attach,
    .descriptor = descriptor,
    .drain = drain,
    .collect = collect,
    .measure = bpf_measure,
    .withdraw = bpf_withdraw,
    .restore = bpf_restore,
    .stop = stop,
    .finish = finish,
    .detach = detach,
    .free = free_engine,
};

struct engine *bpf_engine_new(const struct bpf_engine_options *options)
{
    struct bpf_engine *own = g_new(struct bpf_engine, 1);
    struct capabilities capabilities = {
        .can_capture = bpf_can_capture,
        .size_fraction = bpf_size_fraction,
        .most_captures = MOST_ARGUMENTS,
        .is_recording = true,
        .reads_aggregates = true,
        .runs_walks = options->support.is_modern,
        .marks_failed_reads = true,
        .supplies_known_values = true,
        .evaluates_conditions = true,
        .pairs_calls = true,
    };

    *own = (struct bpf_engine){
        .engine = {.capabilities = capabilities,
                   .name = "BPF",
                   .shortfall = options->support.shortfall,
                   .operations = &operations},
        .options = *options,
        .tracefs_engine = tracefs_engine_new(
            &(struct tracefs_engine_options){.tracefs = options->tracefs, .is_recording = true}),
        .host = {.targets = options->targets,
                 .arch = arch_of_host(),
                 .support = options->support,
                 .constants = g_byte_array_new()},
        .arena = arena_new(),
        .probes = g_ptr_array_new(),
        .saves = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .programs = ARRAY_OF(struct loaded_program),
        .links = ARRAY_OF(int),
        .timers = ARRAY_OF(int),
    };
    if (options->tracefs) {
        own->events = existing_events_new(options->tracefs);
        own->engine.capabilities.tracepoints =
            tracepoint_catalog_new(own->arena, options->tracefs, own->events);
    }
    return &own->engine;
}
