/* cprobe why */
#include "analyze/table.h"
#include "line_view.h"
#include "record/failures.h"
#include "resolve/nearest.h"
#include "show.h"

enum { RERUN = FIRST_OWN_OPTION };

static const struct option_entry own_options[] = {
    {.name = "rerun",
     .id = RERUN,
     .help = "run CMD a second time, and show the lines of the last failure's function"},
    {0},
};

/* The failures that differ only in their task and time. */
struct repeats {
    struct row row;
    struct failure first;
    char comm[16];
    uint64_t latest_time;
};

struct why {
    struct recording_command run;
    unsigned error; /* 0 for any */
    bool reruns;
    uint64_t seen;
    struct table *table;    /* struct repeats */
    struct failure culprit; /* the last whose origin is known; only its names last */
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
    if (id == 'x' || id == 'm')
        return FAIL(error, ERROR_USAGE, "Error: why looks at the whole kernel, and takes no -%c.",
                    id);
    return id != OPTION_WORD || take_errno(why, value, error);
}

static bool count_failure(void *state, const struct failure *failure)
{
    struct why *why = state;
    g_autoptr(GString) key = g_string_new(NULL);

    g_string_printf(key, "%s %u", failure->syscall, failure->error);
    FOR_EACH (struct frame, frame, failure->stack)
        g_string_append_len(key, (const char *)&frame->address, sizeof(frame->address));
    struct repeats *repeats = table_row(why->table, bytes_at(key->str, key->len));
    if (!repeats->row.count++) {
        repeats->first = *failure;
        repeats->first.stack = g_array_copy((GArray *)failure->stack);
        repeats->first.origin.comm = repeats->comm;
        g_strlcpy(repeats->comm, failure->origin.comm, sizeof(repeats->comm));
    }
    repeats->latest_time = failure->origin.time;
    if (failure->function)
        why->culprit = repeats->first;
    return ++why->seen != why->run.count;
}

/* For the caller to free. */
static char *errno_text(unsigned error)
{
    return errno_name(error) ? g_strdup(errno_name(error)) : g_strdup_printf("%u", error);
}

static void print_repeats(const struct why *why, const struct repeats *repeats)
{
    const struct failure *failure = &repeats->first;
    g_autofree char *error = errno_text(failure->error);
    g_autoptr(GString) text = g_string_new(NULL);

    if (why->run.common.json) {
        json_object *object = json_event_head(&failure->origin, "error");
        json_put(object, "syscall", json_text(failure->syscall));
        json_put(object, "errno", json_text(error));
        json_put(object, "function", json_text(failure->function));
        json_put(object, "stack", json_stack(failure->stack));
        json_put(object, "count", json_object_new_uint64(repeats->row.count));
        return print_json(object);
    }
    append_safe(text, failure->origin.comm);
    g_string_append_printf(text, " %d: %s = ", failure->origin.tid, failure->syscall);
    append_coloured(g_string_append_c(text, '-'), COLOUR_BAD, error);
    g_string_append(text, failure->function ? " from " : ", origin unknown");
    if (failure->function)
        append_coloured(text, COLOUR_NAME, failure->function);
    if (repeats->row.count > 1)
        g_string_append_printf(text, ", %" PRIu64 " times", repeats->row.count);
    append_stack(g_string_append_c(text, '\n'), failure->stack);
    print_built(g_string_append_c(text, '\n'));
}

/* What stopped a program is most often its last failure, which so stands at the end. */
static int by_latest_time(const struct row *a, const struct row *b)
{
    return COMPARE(((const struct repeats *)a)->latest_time,
                   ((const struct repeats *)b)->latest_time);
}

static void print_failures(void *state)
{
    const struct why *why = state;
    g_autoptr(GPtrArray) rows = table_rows(why->table, by_latest_time);
    g_autofree char *error = errno_text(why->error);

    FOR_EACH_POINTER (const struct repeats, repeats, rows)
        print_repeats(why, repeats);
    if (why->run.common.json)
        print_json_loss("overflow", why->run.recording.result.lost);
    if (!rows->len)
        say("No system call failed%s%s.", why->error ? " with " : "", why->error ? error : "");
}

/* The cast lets it fit a pointer too. For the caller to free. */
static char *condition_for(const struct failure *failure)
{
    g_autofree char *error = errno_text(failure->error);
    return g_strdup_printf("(int)$retval == -%s", error);
}

static void append_shell_word(GString *line, const char *word)
{
    bool is_plain =
        *word && !word[strspn(word, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-./=:,+")];
    g_autofree char *quoted = is_plain ? g_strdup(word) : g_shell_quote(word);
    g_string_append(g_string_append_c(line, ' '), quoted);
}

static void suggest_lines(const struct why *why)
{
    const struct workload_options *workload = &why->run.recording.workload;
    g_autofree char *condition = condition_for(&why->culprit);
    g_autoptr(GString) line = g_string_new("cprobe lines");

    if (why->culprit.module)
        append_shell_word(g_string_append(line, " -m"), why->culprit.module);
    append_shell_word(line, why->culprit.function);
    append_shell_word(g_string_append(line, " --where"), condition);
    if (workload->pid)
        g_string_append_printf(line, " -p %d", workload->pid);
    if (workload->command)
        g_string_append(line, " --");
    for (char **word = workload->command; word && *word; word++)
        append_shell_word(line, *word);
    if (why->run.common.json)
        say("For the line that failed last: %s", line->str);
    else
        print_line("For the line that failed last: %s", line->str);
}

static bool rerun(struct why *why, GError **error)
{
    const struct failure *culprit = &why->culprit;
    struct recording *recording = &why->run.recording;
    g_autofree char *text = condition_for(culprit);
    g_autoptr(Condition) condition = condition_parse(text);
    g_autoptr(Spec) spec = spec_parse(culprit->function, error);
    struct line_plan_request request = {
        .plan = {.target = {.kind = culprit->module ? BINARY_MODULE : BINARY_KERNEL,
                            .name = culprit->module},
                 .spec = spec,
                 .options = {.condition = condition}}};

    output_flush();
    say("Running the command again, for the lines of %s.", culprit->function);
    why->run.count = 0;
    recording_close(recording);
    return spec && recording_open(recording, error) && line_view_show(&why->run, request, error);
}

static bool record(void *state, GError **error)
{
    struct why *why = state;
    struct failure_sink sink = {.failed = count_failure, .finished = print_failures, .state = why};

    if (why->reruns && !why->run.recording.workload.command)
        return FAIL(error, ERROR_USAGE, "Error: --rerun needs a command after --.");
    if (!record_failures(&why->run.recording, why->error, &sink, error))
        return false;
    if (why->culprit.function && why->reruns && !interrupt_signal())
        return rerun(why, error);
    if (why->culprit.function)
        suggest_lines(why);
    return true;
}

static void clear_repeats(void *repeats)
{
    g_array_unref((GArray *)((struct repeats *)repeats)->first.stack);
}

static int run(const struct command *command, int count, char **words)
{
    g_autoptr(Table) table = table_new(sizeof(struct repeats), clear_repeats);
    struct why why = {.run = {.take_option = take_option, .record = record, .state = &why},
                      .table = table};
    return recording_command_run(&why.run, command, count, words);
}

const struct command why_command = {
    .name = "why",
    .usage = "cprobe why [OPTION]... [ERRNO] [-- CMD]",
    .summary = "Shows the system calls that fail, with ERRNO or with any, and for each the kernel "
               "function\nwhere the error arose.",
    .example = "cprobe why EINVAL --rerun -- ./prog",
    .tables = {own_options, recording_options, task_options, target_options, output_options},
    .run = run,
};
