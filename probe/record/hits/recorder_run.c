/* Runs a recorder: places the probes, delivers their events, and removes the probes. */
#include "recorder_private.h"

#include "../session/overhead.h"
#include "../session/startup.h"
#include "base/open_files.h"
#include "base/units.h"
#include "dispatch.h"
#include "existing_threads.h"
#include "kernel/processes.h"

#include <stdatomic.h>

struct run {
    struct recorder *recorder;
    struct recording *recording;
    struct engine *engine;
    struct event_sink *sink;
    const struct run_options *options;
    struct symbolizer *symbolizer;
    struct workload *workload;
    struct startup startup;
    struct attachment attachment;
    struct overhead_meter *meter;

    /* The thread that removes the probes uses these. */
    atomic_bool is_ending;
    struct undo *undo;
    uint64_t kernel_misses;
    GError *undo_error;
};

static void remove_probes(void *state)
{
    struct run *run = state;

    run->is_ending = true;
    run->recording->stop_time = event_at_present(EVENT_TICK).origin.time;
    g_mutex_lock(overhead_meter_lock(run->meter));
    undo_hand_over(run->undo);
    run->kernel_misses = run->engine->operations->stop(run->engine);
    g_mutex_unlock(overhead_meter_lock(run->meter));
    overhead_meter_stop(run->meter);
    undo_revert(run->undo, &run->undo_error);
}

static void measure_probes(void *state, struct load_reading *reading)
{
    struct engine *engine = ((struct run *)state)->engine;
    engine->operations->measure(engine, reading);
}

static bool withdraw_probes(void *state, const bool *is_off)
{
    struct engine *engine = ((struct run *)state)->engine;
    return engine->operations->withdraw(engine, is_off);
}

static bool check_still_running(void *run, struct step step, GError **error)
{
    return !((struct run *)run)->is_ending || FAIL(error, ERROR_FAILED, "The recording has ended.");
}

/* Restores the probes that were removed only because they shared an event with expensive ones. */
static void restore_probes(struct run *run, struct throttling *throttling)
{
    g_autoptr(GError) cause = NULL;

    run->attachment.scope.checkpoint =
        (struct checkpoint){.pass = check_still_running, .state = run};
    if (!run->is_ending &&
        !run->engine->operations->restore(run->engine, overhead_meter_flags(run->meter),
                                          &run->attachment, &cause) &&
        !run->is_ending)
        diagnostics_warn(run->recording->diagnostics, WARNING_MISSED_HITS, cause->message,
                         "some probes that came off with the costly ones are still off.");
    throttling->pause_end = g_get_monotonic_time() * 1000;
}

/* If no probe is left, the recording ends, unless that would end a command early. */
static void announce_throttling(struct run *run, struct dispatcher *dispatcher)
{
    unsigned group_count = run->recorder->group_names->len;

    g_mutex_lock(overhead_meter_lock(run->meter));
    struct throttling throttling = overhead_meter_take_news(run->meter);
    g_autoptr(GPtrArray) names G_GNUC_UNUSED = throttling.names;
    g_autofree bool *is_off = g_memdup2(overhead_meter_flags(run->meter), group_count);
    if (throttling.pause_start && !throttling.leaves_none)
        restore_probes(run, &throttling);
    g_mutex_unlock(overhead_meter_lock(run->meter));

    dispatcher_note_throttling(dispatcher, &throttling, is_off, group_count);
    dispatcher->is_over |= throttling.leaves_none && !run->recording->workload.command;
}

static bool send_tick(const struct run *run)
{
    struct event event = event_at_present(EVENT_TICK);
    return sink_take(run->sink, &event);
}

static void collect_tallies(const struct run *run, const struct hit_sink *hits)
{
    if (run->engine->operations->collect)
        run->engine->operations->collect(run->engine, hits);
}

static void end_period(const struct run *run, const struct hit_sink *hits, int64_t microseconds)
{
    struct event event = event_at_present(EVENT_PERIOD);

    event.origin.time = microseconds * NANOSECONDS_PER_MICROSECOND;
    collect_tallies(run, hits);
    sink_take(run->sink, &event);
}

static void warn_of_living_children(const struct run *run, const struct dispatcher *dispatcher)
{
    unsigned count = g_hash_table_size(dispatcher->children);
    if (count && run->workload->has_exited && !run->recording->result.lost_notes)
        diagnostics_warn(run->recording->diagnostics, WARNING_MISSED_HITS,
                         "To record a daemon, name it with -p once it has started.",
                         "the recording ended with its process, while %u of its children %s still "
                         "running.",
                         count, count == 1 ? "was" : "were");
}

static bool watches_own_command(const struct workload *workload)
{
    return workload->child && workload->watched == workload->child;
}

static bool follow(struct run *run, struct dispatcher *dispatcher, GError **error)
{
    struct recording *recording = run->recording;
    struct engine *engine = run->engine;
    struct hit_sink hits = dispatcher_sink(dispatcher);

    if (!workload_may_begin(error))
        return false;
    recording->progress.started(recording->progress.state);
    g_autoptr(OverheadMeter) meter = run->meter = overhead_meter_start(
        recording, run->workload,
        (struct metered_probes){.measure = measure_probes,
                                .withdraw = withdraw_probes,
                                .state = run,
                                .names = run->recorder->group_names,
                                .needs = run->recorder->group_needs,
                                .serving_group = run->recorder->edge_group,
                                .can_do_without_some = run->options->can_do_without_some});
    dispatcher->meter = meter;
    if (!workload_release(run->workload, remove_probes, run, error))
        return false;
    if (run->options->thread_found && !watches_own_command(run->workload))
        existing_threads_report(dispatcher, run->workload->watched_pids);
    int64_t period_end = g_get_monotonic_time() + run->options->period;
    while (!dispatcher->is_over &&
           workload_continues(run->workload, engine->operations->descriptor(engine))) {
        /* The removed probes' buffered hits are delivered before the removal is reported. */
        bool was_throttled = overhead_meter_has_news(meter);
        /* A drain can take long, and delivers only the hits from before its start. */
        int64_t drained_until = g_get_monotonic_time();
        symbolizer_check_files(run->symbolizer);
        engine->operations->drain(engine, &hits);
        tasks_catch_up(dispatcher->tasks);
        if (was_throttled)
            announce_throttling(run, dispatcher);
        if (run->options->period && drained_until >= period_end) {
            end_period(run, &hits, drained_until);
            period_end = MAX(period_end + run->options->period, g_get_monotonic_time());
        }
        dispatcher->is_over |= !send_tick(run);
    }
    recording->result.status = workload_finish(run->workload);
    recording->result.missed += run->kernel_misses;
    symbolizer_check_files(run->symbolizer);
    engine->operations->finish(engine, &hits);
    dispatcher_finish(dispatcher);
    warn_of_living_children(run, dispatcher);
    if (overhead_meter_has_news(meter))
        announce_throttling(run, dispatcher);
    overhead_meter_finish(meter);
    collect_tallies(run, &hits);
    return !run->undo_error || error_pass(error, &run->undo_error);
}

static bool maps_any(int pid, GHashTable *inodes)
{
    g_autoptr(GArray) mappings = process_code(pid);
    FOR_EACH (struct mapped_code, code, mappings) {
        if (g_hash_table_contains(inodes, KEY(code->inode)))
            return true;
    }
    return !mappings->len;
}

/* If one of several processes runs another file, the others' events would hide its silence. */
static void warn_of_unprobed_processes(const struct run *run)
{
    const GArray *pids = run->workload->watched_pids;
    g_autoptr(GHashTable) inodes = g_hash_table_new(NULL, NULL);

    FOR_EACH (struct waiting_site, waiting, run->recorder->sites) {
        const struct target *target = waiting->site.target;
        if (target_is_program(target))
            g_hash_table_add(inodes, KEY(binary_file(target->image->binary)->status.st_ino));
    }
    for (unsigned i = 0; pids && pids->len > 1 && g_hash_table_size(inodes) && i < pids->len; i++) {
        int pid = g_array_index(pids, int, i);
        if (!maps_any(pid, inodes))
            diagnostics_warn(run->recording->diagnostics, WARNING_MISSED_HITS,
                             "Name its own with -x.", "No probed file is mapped in process %d.",
                             pid);
    }
}

static bool dispatch(struct run *run, GError **error)
{
    const struct workload *workload = run->workload;
    struct recording *recording = run->recording;
    bool has_stacks = run->recorder->has_stacks;
    g_autoptr(Tasks) tasks = tasks_new(
        run->recorder->names_other_tasks ? 0 : workload->watched,
        has_stacks || run->recorder->names_user_code ? TASK_NAMES_AND_MAPPINGS : TASK_NAMES);
    g_autoptr(GArray) frames = ARRAY_OF(struct frame);
    g_autoptr(SpanTable) return_addresses = return_addresses_new();
    struct stack_reader stacks = {
        .symbolizer = run->symbolizer, .frames = frames, .return_addresses = return_addresses};
    struct dispatcher dispatcher = {
        .sink = run->sink,
        .options = run->options,
        .extras = run->recorder->extras,
        .stack_table = recording->stream->stacks,
        .spans = span_events_new(recording->stream,
                                 run->recorder->extras ? run->recorder->extras->len : 0),
        .result = &recording->result,
        .tasks = tasks,
        .stacks = has_stacks ? &stacks : NULL,
        .symbolizer = run->symbolizer,
        .workload = &workload->options,
        .is_left_out = recording->placement.is_left_out,
        .own_pid = getpid(),
        .unexecuted_child = workload->watched ? 0 : workload->child,
        .first_process = workload->watched,
        .is_following = workload->watched,
        .has_all_notes = run->recorder->names_other_tasks,
        .diagnostics = recording->diagnostics,
    };

    for (unsigned i = 1; workload->watched && i < workload->watched_pids->len; i++)
        tasks_add_process(tasks, g_array_index(workload->watched_pids, int, i));
    warn_of_unprobed_processes(run);
    bool is_done = follow(run, &dispatcher, error);
    if (!open_files_have_spare(FEW_SPARE_FILES, NULL))
        diagnostics_warn(recording->diagnostics, WARNING_OMITTED_VALUE, "Raise ulimit -n.",
                         "Too many open files: names and stacks may be incomplete.");
    stack_reader_report(&stacks, recording->diagnostics);
    dispatcher_clear(&dispatcher);
    return is_done;
}

static uint64_t kernel_slide(void *symbolizer)
{
    return symbolizer_kernel_slide(symbolizer);
}

static char *kernel_symbol(void *symbolizer, uint64_t address)
{
    return symbolizer_kernel_symbol(symbolizer, address);
}

static bool attach(struct run *run, GError **error)
{
    static const struct binding return_address = {
        .role = ROLE_RETURN_ADDRESS, .name = "a return address", .is_uprobe = true};
    const struct workload *workload = run->workload;
    struct engine *engine = run->engine;
    /* The unwinder needs the return addresses that return probes replace. */
    struct watch watch = {.name = return_address.name,
                          .owner = &return_address,
                          .stack_mode = STACK_NONE,
                          .is_hidden = true};
    run->attachment = (struct attachment){
        .scope = {.pids = workload->watched_pids,
                  .pid = workload->watched,
                  .from_exec = watches_own_command(workload),
                  .with_notes = true,
                  .notes_all_tasks = run->recorder->names_other_tasks,
                  /* When only some tasks are recorded, mappings also reveal a setuid exec. */
                  .with_mappings = workload->watched || run->recorder->has_stacks ||
                                   run->recorder->names_user_code,
                  .cgroup = workload->options.cgroup,
                  .ring_size = workload->options.buffer_size,
                  .budget = recording_budget(run->recording),
                  .registers = stack_sample_registers(),
                  .early_births = &run->recording->result.early_births,
                  .checkpoint = startup_checkpoint(&run->startup)},
        .comm = workload->options.comm,
        .waiting_command = {.pid = workload->child, .comm = WAITING_COMMAND_NAME},
        .names_user_code = run->recorder->has_stacks || run->recorder->names_user_code,
        .undo = run->undo,
        .kernel = {.slide = kernel_slide, .symbol = kernel_symbol, .state = run->symbolizer},
        .diagnostics = run->recording->diagnostics,
    };

    if (run->recorder->repairs_stacks &&
        !engine->operations->add_return_addresses(engine, &watch, error))
        return false;
    return engine->operations->attach(engine, &run->attachment, error);
}

/* Reading the kernel's symbols takes long enough to overflow a buffer, so it is done beforehand. */
static void read_kernel_symbols(struct run *run)
{
    symbolizer_kernel_slide(run->symbolizer);
    if (!symbolizer_sees_kernel(run->symbolizer))
        diagnostics_warn(
            run->recording->diagnostics, WARNING_OMITTED_VALUE, "Set it to 1.",
            "kernel.kptr_restrict hides the kernel's addresses, so its code has no names here.");
}

static bool check_condition_fits(const struct recorder *recorder, GError **error)
{
    if (!recorder->condition || recorder->has_fitted_condition)
        return true;
    g_propagate_error(error, g_error_copy(recorder->condition_trouble));
    return false;
}

bool recorder_run(struct recorder *recorder, struct event_sink *sink,
                  const struct run_options *options, GError **error)
{
    struct recording *recording = recorder->recording;
    if (!check_condition_fits(recorder, error) || !recording_check_engine(recording, error) ||
        !recorder_add_call_edges(recorder, options, error) ||
        !recorder_hand_over_sites(recorder, options, error))
        return false;
    /* Downloads must finish now, since nothing would drain the buffers during a later one. */
    if (recorder->has_stacks)
        targets_download_for_workload(recording->targets);
    targets_stop_downloads(recording->targets);
    g_autoptr(Undo) undo = recording->tracefs ? undo_begin(recording->tracefs, -1, error) : NULL;
    g_autoptr(Workload) workload =
        undo || !recording->tracefs ? workload_new(&recording->workload, error) : NULL;
    if (!workload)
        return false;

    struct run run = {.recorder = recorder,
                      .recording = recording,
                      .engine = recording->engine,
                      .sink = sink,
                      .options = options,
                      .symbolizer = recorder->symbolizer,
                      .workload = workload,
                      .startup = {.recording = recording, .undo = undo},
                      .undo = undo};
    if (recorder->names_kernel_code)
        read_kernel_symbols(&run);
    bool is_done = attach(&run, error) && dispatch(&run, error);
    undo_hand_over(undo);
    run.engine->operations->detach(run.engine);
    if (!is_done)
        undo_revert(undo, NULL);
    recording->is_left_to_janitor = undo_is_left_to_janitor(undo);
    return is_done;
}
