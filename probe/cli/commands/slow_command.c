/* cprobe slow */
#include "call_choice.h"
#include "record/flows.h"
#include "resolve/call_conditions.h"

static const struct option_entry own_options[] = {
    {.name = "where",
     .id = CALL_WHERE,
     .value = "EXPR",
     .help = "take only the calls that meet this condition on parameters, $retval or $duration"},
    {.name = "by", .id = VIEW_BY, .value = "EXPR[,EXPR]", .help = "group the calls by these keys"},
    {.name = "sort",
     .id = VIEW_SORT,
     .value = "count|sum|max|p99",
     .help = "the order of the groups, largest first (default: sum)"},
    {.name = "top",
     .id = VIEW_TOP,
     .value = "N",
     .help = "show N rows for each group (default: 10 in text, all in JSON)"},
    {.name = "format",
     .id = VIEW_FORMAT,
     .value = "FORMAT",
     .help = "text, json, folded (for flame graphs), pprof or chrome (for Perfetto)"},
    {0},
};

struct slow {
    struct recording_command run;
    const char *function; /* or NULL */
    struct call_choice *choice;
};

static bool take_option(void *state, int id, const char *value, GError **error)
{
    struct slow *slow = state;

    if (id == OPTION_WORD && slow->function)
        return FAIL(error, ERROR_USAGE,
                    "Error: slow takes one function or glob, and -- before a command. See --help.");
    if (id == OPTION_WORD)
        slow->function = value;
    return call_choice_take_option(slow->choice, id, value, error);
}

static bool check_needs_no_call(const char *option, const struct syntax *syntax, GError **error)
{
    return (syntax && !condition_needs_call_values(syntax)) ||
           FAIL(error, ERROR_USAGE,
                "Error: without a function, %s can use only $comm, $pid, $tid and $duration.",
                option);
}

static bool check_whole_tasks(const struct slow *slow, const struct call_values *values,
                              GError **error)
{
    const struct workload_options *workload = &slow->run.recording.workload;

    if (workload->whole_system || (!workload->command && !workload->pid))
        return FAIL(error, ERROR_USAGE,
                    "Error: without a function, slow takes a command after --, or -p PID, and not "
                    "the whole system. See --help.");
    FOR_EACH_POINTER (const struct argument, key, values->keys) {
        if (!check_needs_no_call("--by", key->syntax, error))
            return false;
    }
    return !values->condition || check_needs_no_call("--where", values->condition->syntax, error);
}

static bool record(void *state, GError **error)
{
    struct slow *slow = state;
    struct recording_command *run = &slow->run;
    struct recording *recording = &run->recording;
    struct stack_request stack = run->settings.stack;

    if (slow->function && recording->inside_functions)
        return FAIL(error, ERROR_USAGE,
                    "Error: slow takes either a function or --inside, which mean the same to it.");
    if (slow->function)
        recording_command_add_inside(run, slow->function);
    /* The chooser lets the last of the counted calls finish, however long that takes. */
    if (run->settings.count && !slow->choice->text)
        call_choice_take_option(slow->choice, CALL_WHERE, "1", NULL);
    if (!call_choice_begin(slow->choice, run, error))
        return false;
    struct call_values values = {.keys = run->view.options.keys,
                                 .condition = slow->choice->condition};

    recording->call_values = arena_copy(recording->stream->arena, &values, sizeof(values));
    recording->what_needs_bpf = "slow";
    stack.mode = stack_is_wanted(stack.mode) ? stack.mode : STACK_DWARF;
    if ((!recording->inside_functions && !check_whole_tasks(slow, &values, error)) ||
        !recording_open(recording, error) || !record_timed_calls(recording, stack, error))
        return false;
    call_choice_finish(slow->choice, run);
    return true;
}

static int run(const struct command *command, int count, char **words)
{
    g_auto(CallChoice) choice = {0};
    struct slow slow = {
        .run = {.kind = COMMAND_SLOW, .take_option = take_option, .record = record, .state = &slow},
        .choice = &choice};

    return recording_command_run(&slow.run, command, count, words);
}

const struct command slow_command = {
    .name = "slow",
    .usage = "cprobe slow [OPTION]... [FUNC] [-p PID | -- CMD]",
    .summary = "Shows where the calls of a function spent their time: running, blocked, or waiting "
               "for a CPU,\nand who woke them. Without FUNC it covers all of a command or process.",
    .example = "cprobe slow -p PID handle_request --where '$duration > 20ms'",
    .tables = {own_options, stack_options, recording_options, task_options, engine_options,
               target_options, output_options},
    .run = run,
};
