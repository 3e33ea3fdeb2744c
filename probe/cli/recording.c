#include "recording.h"

#include "resolve/nearest.h"

#include <stdlib.h>

const struct option_entry recording_options[] = {
    {"pid", 'p', "PID", "record this process, its threads and its new children"},
    {"all", 'a', NULL, "record the whole system (the default without CMD)"},
    {"duration", DURATION, "SECONDS", "end after this long"},
    {"count", COUNT, "N", "end after N events or calls"},
    {"buffer-size", BUFFER_SIZE, "KIB", "the buffer for each CPU"},
    {0},
};

static bool take_option(void *state, int id, const char *value, GError **error)
{
    struct recording *recording = state;
    uint64_t number = 0;
    char *end;

    switch (id) {
    case 'a':
        recording->workload.whole_system = true;
        return true;
    case 'g':
        recording->stack.mode = recording->stack.mode ?: STACK_DWARF;
        return true;
    case CALL_GRAPH:
        return stack_mode_take(value, &recording->stack, error);
    case MAX_STACK:
        return stack_depth_take(value, &recording->stack, error);
    case COUNT:
        return option_number("--count", value, 1, INT64_MAX, &recording->count, error);
    case 'p':
        if (!option_number("-p", value, 1, INT_MAX, &number, error))
            return false;
        recording->workload.pid = (int)number;
        return true;
    case BUFFER_SIZE:
        if (!option_number("--buffer-size", value, 4, 1 << 20, &number, error))
            return false;
        recording->workload.buffer_bytes = number << 10;
        return true;
    case DURATION:
        recording->workload.seconds = g_ascii_strtod(value, &end);
        return (!*end && recording->workload.seconds > 0 && recording->workload.seconds < 1e9) ||
               FAIL(error, ERROR_USAGE,
                    "Error: --duration takes a number of seconds above 0, not '%s'.", value);
    default:
        return recording->own_handler(recording->own_state, id, value, error);
    }
}

static bool begin(struct recording *recording, GError **error)
{
    if (recording->workload.pid && recording->workload.whole_system)
        return FAIL(error, ERROR_USAGE, "Error: switch `p' cannot be used with switch `a'");
    recording->workload.command = recording->common.command;
    recording->workload.output_fd = output_descriptor();
    recording->common.targets.must_be_running = true;
    recording->common.targets.recorded_pid = recording->workload.pid;
    recording->common.plan.is_recorded = true;
    recording->targets = targets_new(&recording->common.targets);
    return true;
}

bool recording_open(struct recording *recording, GError **error)
{
    recording->tracefs = tracefs_open(error);
    if (recording->tracefs)
        recording->common.plan.features = tracefs_features(recording->tracefs);
    return recording->tracefs;
}

static void say_losses(const struct recording_result *result)
{
    if (result->lost)
        say("Warning: %" PRIu64
            " events were lost. Record less, write to a file, or raise --buffer-size.",
            result->lost);
    if (result->cut_stacks)
        say("Warning: %" PRIu64 " stacks were cut short. Copy more with --call-graph dwarf,%d.",
            result->cut_stacks, MOST_STACK_BYTES);
    if (result->overlong_stacks)
        say("Warning: %" PRIu64
            " stacks were cut short at %d bytes, the most that the kernel copies.",
            result->overlong_stacks, MOST_STACK_BYTES);
    if (result->signal_stacks)
        say("Warning: %" PRIu64 " stacks end where a signal came. Its handler ran on a stack of "
            "its own (sigaltstack), and the kernel copies only that one.",
            result->signal_stacks);
    if (result->lost_notes)
        say("Warning: %" PRIu64 " notes of tasks' names and mappings were lost, so some names and "
            "frames are unknown.",
            result->lost_notes);
    if (result->missed)
        say("Warning: the kernel missed %" PRIu64
            " hits of the probes, which were nested, too deep or too many at once.",
            result->missed);
}

int recording_run(const struct command *command, int count, char **words,
                  struct recording *recording, option_handler *handler,
                  bool (*record)(void *state, GError **error), void *state)
{
    g_autoptr(GPtrArray) warnings = recording->warnings = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GError) error = NULL;

    recording->own_handler = handler;
    recording->own_state = state;
    bool is_done =
        options_parse(command, count, words, &recording->common, take_option, recording, &error) &&
        begin(recording, &error) && record(state, &error);
    output_flush();
    if (is_done)
        say_warnings(warnings);
    say_losses(&recording->result);
    common_options_clear(&recording->common);
    targets_free(recording->targets);
    tracefs_close(recording->tracefs);
    return error ? report(error) : is_done ? recording->result.status : EXIT_SUCCESS;
}

void recording_announce(const struct recording *recording)
{
    output_begin();
    say_warnings(recording->warnings);
    if (!recording->workload.command)
        hint("Recording; Ctrl-C ends it.");
}

bool recording_pause(const struct recording *recording)
{
    bool is_read = output_flush();
    say_warnings(recording->warnings);
    return is_read;
}

GPtrArray *existing_events(const struct tracefs *tracefs, const char *glob, GError **error)
{
    g_autoptr(GPtrArray) names = events_matching(tracefs, glob);
    if (names->len)
        return g_steal_pointer(&names);
    g_autoptr(GPtrArray) all = events_matching(tracefs, "*");
    struct nearest nearest = nearest_to(glob);
    FOR_EACH_POINTER (const char, name, all)
        nearest_consider(&nearest, strchr(glob, ':') ? name : strchr(name, ':') + 1);
    g_autofree char *question = nearest_question(&nearest);
    return FAIL_NULL(error, ERROR_NOT_FOUND, "No event matches '%s'.%s", glob, question);
}

GPtrArray *recording_plans(struct recording *recording, GError **error)
{
    g_autoptr(GPtrArray) plans =
        requests_plan(&recording->common, recording->targets, recording->tracefs, error);
    return plans && plans_settle_names(plans, NULL, true, error) ? g_steal_pointer(&plans) : NULL;
}
