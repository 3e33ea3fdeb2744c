/* cprobe calls */
#include "record/calls.h"
#include "tree_view.h"

#include "resolve/call_plan.h"

struct calls {
    struct recording recording;
    struct tree_view view;
    GPtrArray *patterns, *libraries;
};

static bool take_option(void *state, int id, const char *value, GError **error)
{
    struct calls *calls = state;
    if (id == 'k' || id == 'm')
        return FAIL(error, ERROR_USAGE,
                    "Error: calls is for programs; 'cprobe graph' follows the kernel.");
    if (id == OPTION_WORD || id == 'x')
        g_ptr_array_add(id == 'x' ? calls->libraries : calls->patterns, (void *)value);
    return tree_view_take_option(&calls->view, id, value, error);
}

static bool add_target(struct targets *targets, const char *path, GPtrArray *chosen, GError **error)
{
    struct target *target =
        targets_get(targets, (struct target_request){IMAGE_PROGRAM, path}, error);
    if (!target)
        return false;
    FOR_EACH_POINTER (struct target, other, chosen) {
        if (strcmp(other->path, target->path) == 0)
            return true;
    }
    g_ptr_array_add(chosen, target);
    return true;
}

static char *program_of(const struct workload_options *workload, GError **error)
{
    if (workload->pid)
        return g_strdup_printf("/proc/%d/exe", live_thread_of(workload->pid));
    const char *name = *workload->command;
    return (strchr(name, '/') ? g_strdup(name) : g_find_program_in_path(name))
               ?: FAIL_NULL(error, ERROR_FAILED, "Cannot run %s: command not found.", name);
}

static bool grow(void *state, struct tree *tree, GError **error)
{
    struct calls *calls = state;
    struct recording *recording = &calls->recording;
    g_autoptr(GPtrArray) targets = g_ptr_array_new();

    if (recording->workload.pid || recording->workload.command) {
        g_autofree char *program = program_of(&recording->workload, error);
        /* With a library named, the command may be a script. */
        if (!program || (!add_target(recording->targets, program, targets,
                                     calls->libraries->len ? NULL : error) &&
                         !calls->libraries->len))
            return false;
    }
    FOR_EACH_POINTER (const char, library, calls->libraries) {
        if (!add_target(recording->targets, library, targets, error))
            return false;
    }
    struct call_plan_options options = {calls->patterns, recording->common.plan.features};
    g_autoptr(GPtrArray) functions =
        probes_supported(recording->tracefs, PROBE_USER, error)
            ? call_plan_new(targets, &options, recording->warnings, error)
            : NULL;
    g_autoptr(Recorder) recorder =
        recorder_new(recording->tracefs, recording->targets, NULL, recording->warnings);
    return functions && record_calls(recorder, functions, &options.features, &recording->workload,
                                     tree, &recording->result, error);
}

static bool record(void *state, GError **error)
{
    struct calls *calls = state;
    if (!calls->recording.workload.command && !calls->recording.workload.pid &&
        !calls->libraries->len)
        return FAIL(error, ERROR_USAGE,
                    "Error: calls needs a command after --, or -p PID. See --help.");
    return tree_view_show(&calls->view, grow, calls, error);
}

static int run(const struct command *command, int count, char **words)
{
    g_autoptr(GPtrArray) patterns = g_ptr_array_new();
    g_autoptr(GPtrArray) libraries = g_ptr_array_new();
    struct calls calls = {
        .view.recording = &calls.recording, .patterns = patterns, .libraries = libraries};
    return recording_run(command, count, words, &calls.recording, take_option, record, &calls);
}

const struct command calls_command = {
    .name = "calls",
    .usage = "cprobe calls [OPTION]... [PATTERN]... -- CMD\n       cprobe calls [OPTION]... "
             "[PATTERN]... -p PID",
    .summary = "Shows a program's calls and returns as a tree. Without a PATTERN it takes all the "
               "program's own\n"
               "functions; -x adds a library's.",
    .example = "cprobe calls -- ./fib 3",
    .tables = {tree_view_options, recording_options, target_options, output_options},
    .run = run,
};
