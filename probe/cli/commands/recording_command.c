#include "recording_command.h"

#include "../options/process_options.h"
#include "../output/status_line.h"
#include "../views/account_view.h"

#include "resolve/shared_lines.h"

#include <stdlib.h>

const struct option_entry recording_options[] = {
    {.name = "pid",
     .id = 'p',
     .value = "PID[,PID]",
     .help = "record these processes, their threads and their new children"},
    {.name = "children",
     .id = CHILDREN,
     .help = "with -p, also the descendants that exist already"},
    {.name = "all", .id = 'a', .help = "record the whole system (the default without CMD)"},
    {.name = "duration", .id = DURATION, .value = "SECONDS", .help = "end after this long"},
    {.name = "count", .id = COUNT, .value = "N", .help = "end after N events or calls"},
    {.name = "buffer-size", .id = BUFFER_SIZE, .value = "KIB", .help = "the buffer for each CPU"},
    {.name = "max-overhead",
     .id = MAX_OVERHEAD,
     .value = "PERCENT|off",
     .help = "probes' share of CPU time (default: 50; off for CMD)"},
    {0},
};

const struct option_entry engine_options[] = {
    {.name = "engine",
     .id = ENGINE,
     .value = "bpf|tracefs",
     .help = "how to capture (default: BPF, where the kernel allows)"},
    {.name = "return-probes",
     .id = RETURN_PROBES,
     .help = "use the kernel's return probes in a program, whatever the risk"},
    {0},
};

const struct option_entry task_options[] = {
    {.name = "comm", .id = COMM, .value = "NAME", .help = "record only the tasks of this name"},
    {.name = "cgroup",
     .id = CGROUP,
     .value = "PATH",
     .help = "record only the tasks in or below this cgroup"},
    {0},
};

const struct option_entry stack_options[] = {
    {.name = "stacks", .id = 'g', .help = "show call stacks"},
    {.name = "call-graph",
     .id = CALL_GRAPH,
     .value = "fp|dwarf[,BYTES]",
     .help = "how to unwind user stacks (default: dwarf)"},
    {.name = "max-stack", .id = MAX_STACK, .value = "N", .help = "show at most N frames"},
    {0},
};

static bool take_engine(struct recording *recording, const char *value, GError **error)
{
    int index;
    if (!option_choice("--engine", value, (const char *[]){"bpf", "tracefs", NULL}, &index, error))
        return false;
    recording->engine_choice = index ? ENGINE_TRACEFS : ENGINE_BPF;
    return true;
}

static bool take_option(void *state, int id, const char *value, GError **error)
{
    struct recording_command *run = state;
    struct workload_options *workload = &run->recording.workload;
    uint64_t number = 0;
    char *end;

    switch (id) {
    case 'a':
        workload->whole_system = true;
        return true;
    case 'g':
        run->stack.mode = run->stack.mode ?: STACK_DWARF;
        return true;
    case ENGINE:
        return take_engine(&run->recording, value, error);
    case RETURN_PROBES:
        run->common.plan.uses_return_probes = true;
        return true;
    case COMM:
        workload->comm = value;
        return *value || FAIL(error, ERROR_USAGE, "Error: --comm takes a task's name.");
    case CGROUP:
        return workload_choose_cgroup(workload, value, error);
    case CALL_GRAPH:
        return stack_mode_take(value, &run->stack, error);
    case MAX_STACK:
        return stack_depth_take(value, &run->stack, error);
    case COUNT:
        return option_number("--count", value, 1, INT64_MAX, &run->count, error);
    case 'p':
        return processes_take_option(value, run->pids, error);
    case CHILDREN:
        workload->has_children = true;
        return true;
    case BUFFER_SIZE:
        if (!option_number("--buffer-size", value, 4, 1 << 20, &number, error))
            return false;
        workload->buffer_size.chosen = number << 10;
        return true;
    case MAX_OVERHEAD:
        return overhead_take_option(value, workload, error);
    case DURATION:
        workload->seconds = g_ascii_strtod(value, &end);
        return (!*end && workload->seconds > 0 && workload->seconds < 1e9) ||
               FAIL(error, ERROR_USAGE,
                    "Error: --duration takes a number of seconds above 0, not '%s'.", value);
    default:
        return run->take_option(run->state, id, value, error);
    }
}

static void say_losses(const struct recording_result *result)
{
    if (result->lost)
        say("Warning: %" PRIu64
            " events were lost. Record less, write to a file, or raise --buffer-size.",
            result->lost);
    if (result->lost_notes)
        say("Warning: %" PRIu64 " notes of tasks' names and mappings were lost, so some names and "
            "frames are unknown.",
            result->lost_notes);
    /* After a loss, a call may only seem to be the one that was unwound. */
    if (result->resumed_calls && !result->lost && !result->throttled)
        say("Warning: %" PRIu64
            " of the calls that are shown as unwound returned later. The program "
            "switches stacks, as for coroutines, which a tree cannot show. 'cprobe trace' pairs "
            "such "
            "calls correctly.",
            result->resumed_calls);
    if (result->early_births)
        say("Warning: %" PRIu64 " tasks were started by others that were themselves brand new. "
            "Before Linux 6.12 either can then lose its probes, so events may be missing. -a is "
            "free of this.",
            result->early_births);
    if (result->missed)
        say("Warning: the kernel missed %" PRIu64
            " hits of the probes, which were nested, too deep or too many at once.",
            result->missed);
}

static void on_step(void *state, struct step step)
{
    show_step(step);
}

static void on_start(void *state)
{
    const struct recording *recording = &((struct recording_command *)state)->recording;
    bool was_slow = status_line_end();

    output_begin();
    if (recording->engine)
        say_verbosely("Recording with the %s engine.", recording->engine->name);
    if (recording->budget && output_is_verbose()) {
        g_autofree char *summary = memory_budget_summary(recording->budget);
        say("%s", summary);
    }
    if (recording->engine && recording->engine->shortfall)
        say("Note: here the %s engine %s.", recording->engine->name, recording->engine->shortfall);
    say_diagnostics(recording->diagnostics);
    say_unrecorded_children(&recording->workload);
    if (was_slow)
        hint("The probes are armed.");
    if (!recording->workload.command)
        hint("Recording; Ctrl-C ends it.");
}

static bool on_pause(void *run)
{
    bool is_read = output_flush();
    say_diagnostics(((struct recording_command *)run)->recording.diagnostics);
    return is_read;
}

static enum remark_format remark_format_of(const struct recording_command *run)
{
    return run->common.json ? REMARKS_AS_JSON : run->remarks;
}

static void on_throttling(void *run, const struct throttling *throttling)
{
    show_throttling(throttling, remark_format_of(run));
}

static bool begin(struct recording_command *run, GError **error)
{
    struct recording *recording = &run->recording;
    recording->workload.pid = run->pids->len ? g_array_index(run->pids, int, 0) : 0;
    if (recording->workload.has_children && !processes_add_descendants(run->pids, error))
        return false;
    if (recording->workload.pid && recording->workload.whole_system)
        return FAIL(error, ERROR_USAGE, "Error: switch `p' cannot be used with %s",
                    recording->workload.cgroup ? "option `cgroup'" : "switch `a'");
    recording->is_verbose = run->common.is_verbose;
    run->common.targets.must_be_running = true;
    run->common.targets.recorded_command = run->common.command;
    run->common.targets.recorded_pid = recording->workload.pid;
    run->common.targets.recorded_pids = run->pids;
    run->common.targets.records_whole_system = recording->workload.whole_system;
    recording->workload.command = run->common.command;
    recording->workload.output_fd = output_descriptor();
    recording->targets = targets_new(&run->common.targets);
    recording->progress = (struct progress){.step = on_step,
                                            .started = on_start,
                                            .pause = on_pause,
                                            .throttled = on_throttling,
                                            .state = run};
    show_step((struct step){.phase = "Reading debug information and planning probes"});
    return true;
}

int recording_command_run(struct recording_command *run, const struct command *command, int count,
                          char **words)
{
    struct recording *recording = &run->recording;
    g_autoptr(Diagnostics) diagnostics = recording->diagnostics = diagnostics_new();
    g_autoptr(GArray) pids = run->pids = ARRAY_OF(int);
    g_autoptr(GArray) killed = recording->workload.killed = ARRAY_OF(struct killed_process);
    g_autoptr(GError) error = NULL;

    recording->workload.pids = pids;
    bool is_done = options_parse(command, count, words, &run->common, take_option, run, &error) &&
                   begin(run, &error) && run->record(run->state, &error);

    status_line_end();
    output_flush();
    if (is_done)
        say_diagnostics(diagnostics);
    if (is_done) {
        show_accounts(&recording->result, remark_format_of(run));
        explain_missing_events(recording);
        show_killed_processes(killed, remark_format_of(run));
    }
    say_losses(&recording->result);
    say_overhead(&recording->result);
    if (recording->result.is_left_to_janitor)
        say("Note: the kernel is slow to remove so many probes. The process probe-janitor is "
            "removing the rest, and then ends.");
    common_options_clear(&run->common);
    recording_close(recording);
    targets_free(recording->targets);
    if (error)
        return report(error);
    return is_done ? recording->result.status : EXIT_SUCCESS;
}

GPtrArray *recording_command_plan(struct recording_command *run, GError **error)
{
    g_autoptr(GPtrArray) sets = requests_plan_recording(&run->common, &run->recording, error);
    if (!sets || !event_sets_settle_names(sets, NULL, CLASH_ADDS_SUFFIX, error))
        return NULL;
    FOR_EACH_POINTER (const struct event_set, set, sets)
        note_shared_lines(set->plan, run->recording.diagnostics);
    return g_steal_pointer(&sets);
}

bool where_add(GString *all, const char *more, GError **error)
{
    if (!more[strspn(more, " \t\r\n")])
        return FAIL(error, ERROR_USAGE, "Error: --where needs a condition, and this one is empty.");
    if (all->len)
        g_string_append_printf(g_string_prepend_c(all, '('), ") && (%s)", more);
    else
        g_string_assign(all, more);
    return true;
}
