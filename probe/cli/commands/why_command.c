/* cprobe why */
#include "recording_command.h"

#include "analyze/failure_groups.h"
#include "record/failure_search.h"
#include "record/origin_check.h"
#include "resolve/nearest.h"

enum { RERUN = FIRST_OWN_OPTION, FUNCTION };

static const struct option_entry own_options[] = {
    {.name = "function",
     .id = FUNCTION,
     .value = "FUNC",
     .help = "explain the errors of this kernel function or glob, not of system calls; repeatable"},
    {.name = "rerun",
     .id = RERUN,
     .help = "run CMD a second time, to confirm the origin and show its lines"},
    {.name = "format",
     .id = VIEW_FORMAT,
     .value = "FORMAT",
     .help = "text, json or chrome (for Perfetto)"},
    {0},
};

struct why {
    struct recording_command run;
    unsigned error; /* 0 for any */
    GPtrArray *functions;
    bool reruns;
};

static bool take_errno(struct why *why, const char *word, GError **error)
{
    g_autofree char *name = g_strstrip(g_ascii_strup(word, -1));
    uint64_t number = errno_named(name);
    struct nearest nearest = nearest_to(name);

    if (why->error)
        return FAIL(error, ERROR_USAGE,
                    "Error: unexpected '%s'. Give one errno, and put -- before the command.", word);
    if (number || g_ascii_string_to_unsigned(name, 10, 1, MOST_ERRNO, &number, NULL)) {
        why->error = number;
        return true;
    }
    for (unsigned known = 1; known <= MOST_ERRNO; known++) {
        if (errno_name(known))
            nearest_consider(&nearest, errno_name(known));
    }
    g_autofree char *question = nearest_question(&nearest);
    return FAIL_WITH_HINT(error, ERROR_USAGE, question ?: "Put -- before the command.",
                          "Error: '%s' is not an errno's name or number.", word);
}

static bool take_option(void *state, int id, const char *value, GError **error)
{
    struct why *why = state;
    why->reruns |= id == RERUN;
    if (id == FUNCTION)
        g_ptr_array_add(why->functions, g_strstrip(g_strdup(value)));
    return id != OPTION_WORD || take_errno(why, value, error);
}

static bool check_target_is_used(const struct recording_command *run, GError **error)
{
    struct target_request target = run->common.target;
    const GArray *functions = run->recording.inside_functions;

    if (!target.name ||
        (functions &&
         g_array_index(functions, struct inside_function, functions->len - 1).target.name ==
             target.name))
        return true;
    return FAIL(
        error, ERROR_USAGE,
        "Error: why looks at the whole kernel, and takes -%c only as the target of --inside.",
        target.kind == BINARY_MODULE ? 'm' : 'x');
}

static bool rerun(struct why *why, const struct failure *culprit, GError **error)
{
    struct recording *recording = &why->run.recording;
    g_autofree char *text = failure_condition(culprit);
    g_autoptr(Condition) condition = condition_parse(text);
    g_autoptr(Spec) spec = spec_parse(culprit->function, error);

    recording->sink = recording_command_sink(&why->run, 0);
    if (!spec || !sink_take(recording->sink, &(struct event){.kind = EVENT_RERUN}))
        return spec;
    output_flush();
    say("Running the command again, for the lines of %s.", culprit->function);
    recording_close(recording);
    g_autoptr(OriginCheck) check =
        recording_open(recording, error) ? origin_check_new(recording, culprit, error) : NULL;
    if (!check)
        return false;

    struct extra_probes probes = origin_check_probes(check);
    struct target_request target = {.kind = culprit->module ? BINARY_MODULE : BINARY_KERNEL,
                                    .name = culprit->module};
    struct lines_request request = {
        .plan = {.plan = {.target = target, .spec = spec, .options = {.condition = condition}}},
        .extra = &probes};

    recording->wants_probe_costs =
        why->run.settings.save_to || why->run.view.options.format == FORMAT_JSON;
    if (!record_lines(recording, &request, error))
        return false;
    origin_check_send_verdict(check);
    return true;
}

static bool record(void *state, GError **error)
{
    struct why *why = state;
    struct recording *recording = &why->run.recording;
    struct arena *arena = recording->stream->arena;
    struct table *groups = failure_groups_new(arena);

    if (!check_target_is_used(&why->run, error))
        return false;
    if (why->reruns && !recording->workload.command)
        return FAIL(error, ERROR_USAGE, "Error: --rerun needs a command after --.");
    if (why->reruns && why->run.settings.last)
        return FAIL(error, ERROR_USAGE,
                    "Error: --rerun chooses among all failures, so it cannot be used with --last.");
    recording->stream->header.only_error = why->error;
    if (why->reruns)
        recording->sink =
            sink_tee(arena, recording->sink, sink_new(arena, failure_groups_take, groups));
    if (!record_failures(
            recording,
            (struct failure_request){.only_error = why->error, .functions = why->functions}, error))
        return false;

    const struct failure *culprit = failure_groups_culprit(groups).failure;
    return !culprit || interrupt_signal() || rerun(why, culprit, error);
}

static int run(const struct command *command, int count, char **words)
{
    g_autoptr(GPtrArray) functions = g_ptr_array_new_with_free_func(g_free);
    struct why why = {
        .run = {.kind = COMMAND_WHY, .take_option = take_option, .record = record, .state = &why},
        .functions = functions};
    return recording_command_run(&why.run, command, count, words);
}

const struct command why_command = {
    .name = "why",
    .usage = "cprobe why [OPTION]... [ERRNO] [-- CMD]",
    .summary = "Shows the system calls that fail, with ERRNO or with any, and for each the kernel "
               "function\nwhere the error arose. --function does the same for the errors that a "
               "kernel function returns.",
    .example = "cprobe why EINVAL --rerun -- ./prog",
    .tables = {own_options, recording_options, task_options, target_options, output_options},
    .run = run,
};
