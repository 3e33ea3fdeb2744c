#include "recording_command.h"

#include "../options/process_options.h"
#include "../output/status_line.h"
#include "../views/view.h"
#include "resolve/shared_lines.h"
#include "store/recording_writer.h"
#include "stream/event_limits.h"

#include <stdlib.h>
#include <sys/stat.h>

void recording_command_add_inside(struct recording_command *run, const char *text)
{
    struct recording *recording = &run->recording;
    struct inside_function function = {.text = text, .target = run->common.target};

    if (!recording->inside_functions)
        recording->inside_functions =
            ADOPT(recording->stream->arena, ARRAY_OF(struct inside_function), g_array_unref);
    g_array_append_val(recording->inside_functions, function);
    recording->what_needs_bpf = "--inside";
    run->common.inside_target = function.target.name;
}

/* A target that comes later applies to a function that has none, as it does to a spec. */
static void give_targets_to_inside(struct recording_command *run)
{
    if (!run->recording.inside_functions)
        return;
    FOR_EACH (struct inside_function, function, run->recording.inside_functions) {
        if (!function->target.name)
            function->target = run->common.target;
    }
}

static bool take_deref(struct recording_command *run, const char *value, GError **error)
{
    enum { MOST_LEVELS = 8 };
    uint64_t levels;

    if (!option_number("--deref", value, 0, MOST_LEVELS, &levels, error))
        return false;
    run->common.plan.followed_pointers = levels;
    run->recording.what_needs_bpf = levels ? "--deref" : run->recording.what_needs_bpf;
    return true;
}

static bool take_option(void *state, int id, const char *value, GError **error)
{
    struct recording_command *run = state;

    if (id == OPTION_DEREF)
        return take_deref(run, value, error);
    if (id == OPTION_INSIDE)
        recording_command_add_inside(run, value);
    return recording_take_option(&run->recording, &run->settings, id, value, error) &&
           view_parser_take(&run->view, id, value, error) &&
           run->take_option(run->state, id, value, error);
}

static void say_pending(struct recording *recording)
{
    event_stream_keep_messages(recording->stream, recording->diagnostics);
    say_diagnostics(recording->diagnostics);
}

static void on_step(void *state, struct step step)
{
    show_step(step);
}

static void on_start(void *state)
{
    struct recording *recording = &((struct recording_command *)state)->recording;
    bool was_slow = status_line_end();

    output_begin();
    if (recording->engine)
        say_verbosely("Recording with the %s engine.", recording->engine->name);
    if (recording->engine && recording->engine->mechanism)
        say_verbosely("It uses %s.", recording->engine->mechanism);
    if (recording->engine_choice == ENGINE_IN_PROCESS)
        say_verbosely("Sites: %u patched, %u with probes of the kernel, %u left out.",
                      recording->placement.patched, recording->placement.trapped,
                      recording->placement.unplaced);
    if (recording->budget && output_is_verbose()) {
        g_autofree char *summary = memory_budget_summary(recording->budget);
        say("%s", summary);
    }
    if (recording->engine && recording->engine->shortfall)
        say("Note: here the %s engine %s.", recording->engine->name, recording->engine->shortfall);
    say_pending(recording);
    say_unrecorded_children(&recording->workload);
    if (was_slow)
        hint("The probes are armed.");
    if (!recording->workload.command)
        hint("Recording; Ctrl-C ends it.");
}

/* Between two batches of events, the output and the warnings are brought up to date. */
static bool take_event(void *state, const struct event *event)
{
    struct recording_command *run = state;

    run->has_events = true;
    if (event->kind != EVENT_TICK)
        return sink_take(run->consumers, event);
    event_stream_keep_messages(run->recording.stream, run->recording.diagnostics);
    bool wants_more = sink_take(run->consumers, event);
    bool is_read = output_flush();

    say_diagnostics(run->recording.diagnostics);
    return wants_more && is_read;
}

struct event_sink *recording_command_sink(struct recording_command *run, uint64_t count)
{
    struct arena *arena = run->recording.stream->arena;
    struct event_sink *sink = sink_new(arena, take_event, run);

    return count ? first_events_new(arena, count, run->view.options.depth, sink) : sink;
}

bool check_output_format(enum format format, GError **error)
{
    return format != FORMAT_PPROF || !output_is_terminal() ||
           FAIL(error, ERROR_USAGE, "Error: --format pprof is binary. Write it to a file with -o.");
}

static bool is_the_output(const char *path)
{
    struct stat of_output, of_path;

    return fstat(output_descriptor(), &of_output) == 0 && stat(path, &of_path) == 0 &&
           S_ISREG(of_output.st_mode) && of_output.st_dev == of_path.st_dev &&
           of_output.st_ino == of_path.st_ino;
}

bool check_output_is_apart(const char *recording, GError **error)
{
    g_auto(GStrv) journals = recording_journals(recording);
    const char *part = is_the_output(recording) ? "the recording" : NULL;

    for (char **journal = journals; *journal && !part; journal++)
        part = is_the_output(*journal) ? "a journal of the recording" : NULL;
    if (!part)
        return true;
    output_remove_if_new();
    return FAIL(error, ERROR_USAGE, "Error: the output would overwrite %s %s.", part, recording);
}

/* Each target precedes its --inside, so that it does not apply to a suggested command's spec. */
static void add_inside_words(GPtrArray *words, const GArray *functions)
{
    FOR_EACH (const struct inside_function, function, functions) {
        if (function->target.name) {
            g_ptr_array_add(words, function->target.kind == BINARY_MODULE ? "-m" : "-x");
            g_ptr_array_add(words, (char *)function->target.name);
        }
        g_ptr_array_add(words, "--inside");
        g_ptr_array_add(words, (char *)function->text);
    }
}

static void fill_in_header(struct recording_command *run)
{
    struct event_stream *stream = run->recording.stream;
    GPtrArray *workload = stream->header.workload;

    stream->header.command = run->kind;
    stream->header.view_options = run->view.words;
    stream->header.clock_offset = local_clock_offset();
    if (run->recording.inside_functions)
        add_inside_words(workload, run->recording.inside_functions);
    FOR_EACH (const int, pid, run->settings.pids) {
        g_ptr_array_add(workload, "-p");
        g_ptr_array_add(workload, arena_adopt(stream->arena, g_strdup_printf("%d", *pid), g_free));
    }
    if (run->common.command)
        g_ptr_array_add(workload, "--");
    for (char **word = run->common.command; word && *word; word++)
        g_ptr_array_add(workload, *word);
}

/* With --save the results are printed only if -o asks for them too. */
static bool connect_consumers(struct recording_command *run, GError **error)
{
    struct recording *recording = &run->recording;
    struct arena *arena = recording->stream->arena;
    const char *path = run->settings.save_to;
    struct view_options *shown = arena_copy(arena, &run->view.options, sizeof(*shown));

    if (path && !check_output_is_apart(path, error))
        return false;
    if (run->settings.last && shown->period)
        return FAIL(
            error, ERROR_USAGE,
            "Error: --last shows nothing until the end, so it cannot be used with --interval.");
    if (path && !run->common.output)
        shown->format = FORMAT_NONE;
    run->consumers = view_new(recording->stream, shown, recording->diagnostics);
    if (path) {
        run->writer = recording_writer_new(recording->stream, path, error);
        if (!run->writer)
            return false;
        run->consumers =
            sink_tee(arena, sink_new(arena, recording_writer_take, run->writer), run->consumers);
    }
    if (run->settings.last)
        run->consumers = last_events_new(arena, run->settings.last, run->consumers);
    /* `lines` counts whole calls, and does so itself. */
    recording->sink =
        recording_command_sink(run, run->kind == COMMAND_LINES ? 0 : run->settings.count);
    recording->wants_all_details =
        path || (shown->format == FORMAT_PPROF && run->kind == COMMAND_CALLS);
    return check_output_format(shown->format, error);
}

static bool choose_workload(struct recording_command *run, GError **error)
{
    struct workload_options *workload = &run->recording.workload;
    GArray *pids = run->settings.pids;

    workload->pid = pids->len ? g_array_index(pids, int, 0) : 0;
    if (workload->has_children && !processes_add_descendants(pids, error))
        return false;
    if (workload->pid && workload->whole_system)
        return FAIL(error, ERROR_USAGE, "Error: switch `p' cannot be used with %s",
                    workload->cgroup ? "option `cgroup'" : "switch `a'");
    workload->command = run->common.command;
    workload->output_fd = output_descriptor();
    run->recording.result.is_narrowed =
        workload->comm || workload->cgroup ||
        (!workload->whole_system && (workload->command || workload->pid));
    return true;
}

static bool begin(struct recording_command *run, GError **error)
{
    struct recording *recording = &run->recording;
    struct target_options *targets = &run->common.targets;

    if (run->common.json)
        view_parser_take(&run->view, VIEW_FORMAT, "json", NULL);
    if (!view_options_check(&run->view.options, error) || !choose_workload(run, error))
        return false;
    give_targets_to_inside(run);
    fill_in_header(run);
    if (!connect_consumers(run, error))
        return false;
    run->common.plan.uses_return_probes = run->settings.uses_return_probes;
    targets->must_be_running = true;
    targets->recorded_command = run->common.command;
    targets->recorded_pid = recording->workload.pid;
    targets->recorded_pids = run->settings.pids;
    targets->records_whole_system = recording->workload.whole_system;
    recording->is_verbose = run->common.is_verbose;
    recording->targets = targets_new(targets);
    recording->progress = (struct progress){.step = on_step, .started = on_start, .state = run};
    show_step((struct step){.phase = "Reading debug information and planning probes"});
    return true;
}

static void end_stream(struct recording_command *run)
{
    struct event end = event_at_present(EVENT_END);

    /* Removing the probes takes time, which must not count towards the ages of objects. */
    if (run->kind == COMMAND_LEAKS && run->recording.stop_time)
        end.origin.time = run->recording.stop_time;
    end.outcome = &run->recording.result;
    event_stream_keep_messages(run->recording.stream, run->recording.diagnostics);
    sink_take(run->consumers, &end);
}

int recording_command_run(struct recording_command *run, const struct command *command, int count,
                          char **words)
{
    struct recording *recording = &run->recording;
    g_autoptr(Diagnostics) diagnostics = diagnostics_new();
    g_autoptr(GArray) pids = run->settings.pids = ARRAY_OF(int);
    g_autoptr(GArray) killed = recording->workload.killed = ARRAY_OF(struct killed_process);
    g_autoptr(GError) error = NULL;

    recording->diagnostics = diagnostics;
    recording->workload.pids = pids;
    recording->result.killed = killed;
    recording->stream = event_stream_new();
    run->view = view_parser_new(recording->stream->arena, run->kind);
    bool is_done = options_parse(command, count, words, &run->common, take_option, run, &error) &&
                   begin(run, &error) && run->record(run->state, &error);

    status_line_end();
    if (is_done || run->has_events)
        end_stream(run);
    if (is_done && run->writer)
        is_done = recording_writer_finish(run->writer, &error);
    if (is_done && run->writer)
        hint("Saved. To see it: cprobe report %s", run->settings.save_to);
    if (recording->is_left_to_janitor)
        say("Note: the kernel is slow to remove so many probes. The process probe-janitor is "
            "removing the rest, and then ends.");
    event_stream_free(recording->stream);
    common_options_clear(&run->common);
    recording_close(recording);
    targets_free(recording->targets);
    if (error)
        return report(error);
    return is_done ? recording->result.status : EXIT_SUCCESS;
}

GPtrArray *recording_command_plan(struct recording_command *run, GError **error)
{
    GPtrArray *sets = requests_plan_recording(&run->common, &run->recording, error);

    if (sets)
        ADOPT(run->recording.stream->arena, sets, g_ptr_array_unref);
    if (!sets || !event_sets_settle_names(sets, NULL, CLASH_ADDS_SUFFIX, error))
        return NULL;
    FOR_EACH_POINTER (const struct event_set, set, sets)
        note_shared_lines(set->plan, run->recording.diagnostics);
    return sets;
}
