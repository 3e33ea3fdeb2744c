/* cprobe stack-usage */
#include "record/flows.h"
#include "recording_command.h"

static bool take_option(void *state, int id, const char *value, GError **error)
{
    return id != OPTION_WORD ||
           FAIL(error, ERROR_USAGE, "Error: unexpected '%s'. Put -- before the command.", value);
}

static bool record(void *state, GError **error)
{
    struct recording_command *run = state;
    if (run->settings.count)
        return FAIL(error, ERROR_USAGE,
                    "Error: stack-usage has no events to --count; use --duration.");
    if (run->recording.inside_functions)
        return FAIL(error, ERROR_USAGE,
                    "Error: stack-usage cannot take --inside. The kernel's stack tracer keeps one "
                    "deepest stack for all tasks, and has no filter.");
    return recording_open_tracefs(&run->recording, error) &&
           record_stack_usage(&run->recording, error);
}

static int run(const struct command *command, int count, char **words)
{
    struct recording_command usage = {
        .kind = COMMAND_STACK_USAGE, .take_option = take_option, .record = record, .state = &usage};
    return recording_command_run(&usage, command, count, words);
}

const struct command stack_usage_command = {
    .name = "stack-usage",
    .usage = "cprobe stack-usage [OPTION]... [-- CMD]",
    .summary = "Shows the deepest kernel stack, of any task, while CMD or the process runs.",
    .example = "cprobe stack-usage -- sync",
    .tables = {recording_options, target_options, output_options},
    .run = run,
};
