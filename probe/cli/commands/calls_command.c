/* cprobe calls */
#include "call_choice.h"
#include "record/flows.h"

struct calls {
    struct recording_command run;
    GPtrArray *patterns, *libraries;
    struct call_choice *choice;
};

static bool take_option(void *state, int id, const char *value, GError **error)
{
    struct calls *calls = state;

    if (id == 'k' || id == 'm')
        return FAIL(error, ERROR_USAGE,
                    "Error: calls is for programs; 'cprobe graph' follows the kernel.");
    if (id == OPTION_WORD || id == 'x')
        g_ptr_array_add(id == 'x' ? calls->libraries : calls->patterns, (void *)value);
    return call_choice_take_option(calls->choice, id, value, error);
}

static bool record(void *state, GError **error)
{
    struct calls *calls = state;
    struct recording *recording = &calls->run.recording;
    const struct view_options *view = &calls->run.view.options;
    struct calls_request request = {.patterns = calls->patterns, .libraries = calls->libraries};

    if (!recording->workload.command && !recording->workload.pid && !calls->libraries->len)
        return FAIL(error, ERROR_USAGE,
                    "Error: calls needs a command after --, or -p PID. See --help.");
    recording->wants_probe_costs = recording->needs_no_kernel = true;
    if (!call_choice_begin(calls->choice, &calls->run, error))
        return false;
    request.condition = calls->choice->condition;
    request.only_times = !request.condition && !calls->run.settings.save_to &&
                         (view->is_summary || is_profile_format(view->format));
    if (!recording_open(recording, error) || !record_calls(recording, &request, error))
        return false;
    call_choice_finish(calls->choice, &calls->run);
    return true;
}

static int run(const struct command *command, int count, char **words)
{
    g_autoptr(GPtrArray) patterns = g_ptr_array_new();
    g_autoptr(GPtrArray) libraries = g_ptr_array_new();
    g_auto(CallChoice) choice = {0};
    struct calls calls = {.run = {.kind = COMMAND_CALLS,
                                  .take_option = take_option,
                                  .record = record,
                                  .state = &calls},
                          .patterns = patterns,
                          .libraries = libraries,
                          .choice = &choice};
    return recording_command_run(&calls.run, command, count, words);
}

const struct command calls_command = {
    .name = "calls",
    .usage = "cprobe calls [OPTION]... [PATTERN]... -- CMD\n       cprobe calls [OPTION]... "
             "[PATTERN]... -p PID",
    .summary = "Shows a program's calls and returns as a tree. Without a PATTERN it takes all the "
               "program's own\n"
               "functions; -x adds a library's.",
    .example = "cprobe calls -- ./fib 3",
    .tables = {call_where_options, tree_options, summary_options, recording_options, engine_options,
               target_options, output_options},
    .run = run,
};
