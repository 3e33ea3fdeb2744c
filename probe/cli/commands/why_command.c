/* cprobe why */
#include "../output/show.h"
#include "../views/line_view.h"
#include "analyze/culprit.h"
#include "base/table.h"
#include "record/origin_check.h"
#include "resolve/nearest.h"

enum { RERUN = FIRST_OWN_OPTION };

static const struct option_entry own_options[] = {
    {.name = "rerun",
     .id = RERUN,
     .help = "run CMD a second time, to confirm the origin and show its lines"},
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
    struct table *table; /* struct repeats */
    /* Of those whose origin is known; or NULL. The code of its frames does not last. */
    const struct failure *culprit;
    bool has_later_failures;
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
    FOR_EACH (struct candidate, candidate, failure->candidates) {
        if (candidate->name != failure->function)
            g_string_append_printf(key, " %s", candidate->name);
    }
    struct repeats *repeats = table_row(why->table, bytes_at(key->str, key->len));
    if (!repeats->row.count++) {
        repeats->first = *failure;
        repeats->first.stack = g_array_copy((GArray *)failure->stack);
        repeats->first.candidates = g_array_copy((GArray *)failure->candidates);
        repeats->first.origin.comm = repeats->comm;
        g_strlcpy(repeats->comm, failure->origin.comm, sizeof(repeats->comm));
    }
    repeats->latest_time = failure->origin.time;
    return ++why->seen != why->run.count;
}

/* For the caller to free. */
static char *errno_text(unsigned error)
{
    return errno_name(error) ? g_strdup(errno_name(error)) : g_strdup_printf("%u", error);
}

/* The origin, and then each other candidate once. The array is the caller's. */
static GPtrArray *possible_origins(const struct failure *failure)
{
    GPtrArray *names = g_ptr_array_new();

    g_ptr_array_add(names, (void *)failure->function);
    FOR_EACH (struct candidate, candidate, failure->candidates) {
        if (!g_ptr_array_find(names, candidate->name, NULL))
            g_ptr_array_add(names, (void *)candidate->name);
    }
    return names;
}

static void put_certainty(json_object *object, const GPtrArray *origins)
{
    bool is_certain = origins->len == 1 && origins->pdata[0];

    json_put(object, "certain", json_object_new_boolean(is_certain));
    if (is_certain)
        return;
    json_object *candidates = json_object_new_array();
    for (unsigned i = 1; i < origins->len; i++)
        json_object_array_add(candidates, json_text(origins->pdata[i]));
    json_put(object, "candidates", candidates);
}

static void append_certainty(GString *text, const GPtrArray *origins)
{
    if (origins->len <= 1)
        return;
    g_string_append_printf(text, " (inferred; other candidate%s: ", origins->len > 2 ? "s" : "");
    for (unsigned i = 1; i < origins->len; i++) {
        append_safe(text, origins->pdata[i]);
        g_string_append(text, i + 1 < origins->len ? ", " : ")");
    }
}

static void print_repeats(const struct why *why, const struct repeats *repeats)
{
    const struct failure *failure = &repeats->first;
    g_autofree char *error = errno_text(failure->error);
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(GPtrArray) origins = possible_origins(failure);

    if (why->run.common.json) {
        json_object *object = json_event_head(&failure->origin, "error");
        json_put(object, "syscall", json_text(failure->syscall));
        json_put(object, "errno", json_text(error));
        json_put(object, "function", json_text(failure->function));
        put_certainty(object, origins);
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
    append_certainty(text, origins);
    append_stack(g_string_append_c(text, '\n'), failure->stack);
    print_built(g_string_append_c(text, '\n'));
}

/* What stopped a program is most often its last failure, which so stands at the end. */
static int by_latest_time(const struct row *a, const struct row *b)
{
    return COMPARE(((const struct repeats *)a)->latest_time,
                   ((const struct repeats *)b)->latest_time);
}

static void choose_culprit(struct why *why, const GPtrArray *rows)
{
    unsigned highest = 0;

    FOR_EACH_POINTER (const struct repeats, repeats, rows) {
        const struct failure *failure = &repeats->first;
        unsigned rank = failure_rank(failure->syscall, failure->error, repeats->row.count);
        why->has_later_failures = !failure->function || rank < highest;
        if (why->has_later_failures)
            continue;
        highest = rank;
        why->culprit = failure;
    }
}

static void print_failures(void *state)
{
    struct why *why = state;
    g_autoptr(GPtrArray) rows = table_rows(why->table, by_latest_time);
    g_autofree char *error = errno_text(why->error);

    FOR_EACH_POINTER (const struct repeats, repeats, rows)
        print_repeats(why, repeats);
    choose_culprit(why, rows);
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

/* JSON has only objects on its stream. */
static void print_remark(const struct why *why, const char *text)
{
    if (why->run.common.json)
        say("%s", text);
    else
        print_line("%s", text);
}

static void suggest_lines(const struct why *why)
{
    const struct workload_options *workload = &why->run.recording.workload;
    const struct failure *culprit = why->culprit;
    g_autofree char *condition = condition_for(culprit), *error = errno_text(culprit->error);
    g_autoptr(GString) line = g_string_new("For the line that failed last");

    if (why->has_later_failures)
        g_string_printf(line, "For the line where %s failed with %s", culprit->syscall, error);
    g_string_append(line, ": cprobe lines");
    if (culprit->module)
        append_shell_word(g_string_append(line, " -m"), culprit->module);
    append_shell_word(line, culprit->function);
    append_shell_word(g_string_append(line, " --where"), condition);
    FOR_EACH (int, pid, workload->pids)
        g_string_append_printf(line, " -p %d", *pid);
    if (workload->command)
        g_string_append(line, " --");
    for (char **word = workload->command; word && *word; word++)
        append_shell_word(line, *word);
    print_remark(why, line->str);
}

/* `origins` are those that the second run has left. */
static void print_verdict(const struct why *why, const GPtrArray *origins)
{
    const struct failure *culprit = why->culprit;
    const char *function = origins->len ? origins->pdata[0] : NULL;
    g_autofree char *error = errno_text(culprit->error);
    g_autoptr(GString) text = g_string_new(NULL);

    if (why->run.common.json) {
        json_object *object = json_object_new_object();
        json_put(object, "event", json_text("origin"));
        json_put(object, "syscall", json_text(culprit->syscall));
        json_put(object, "errno", json_text(error));
        json_put(object, "function", json_text(function));
        put_certainty(object, origins);
        print_json(object);
    }
    if (!function) {
        g_string_printf(text, "Not confirmed: %s did not return -%s this time.", culprit->function,
                        error);
    } else {
        const char *verdict = function == culprit->function ? "Confirmed" : "Corrected";
        g_string_printf(text, "%s: %s = -%s from %s", origins->len > 1 ? "Not settled" : verdict,
                        culprit->syscall, error, function);
        append_certainty(text, origins);
    }
    print_remark(why, text->str);
}

static bool rerun(struct why *why, GError **error)
{
    const struct failure *culprit = why->culprit;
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
    g_autoptr(OriginCheck) check = spec && recording_open(recording, error)
                                       ? origin_check_new(recording, culprit, error)
                                       : NULL;
    if (!check)
        return false;
    struct extra_probes probes = origin_check_probes(check);
    if (!line_view_show_with(&why->run, request, &probes, error))
        return false;
    g_autoptr(GPtrArray) origins = origin_check_remaining(check);
    print_verdict(why, origins);
    return true;
}

static bool record(void *state, GError **error)
{
    struct why *why = state;
    struct failure_sink sink = {.failed = count_failure, .finished = print_failures, .state = why};

    if (why->reruns && !why->run.recording.workload.command)
        return FAIL(error, ERROR_USAGE, "Error: --rerun needs a command after --.");
    if (!record_failures(&why->run.recording, why->error, &sink, error))
        return false;
    if (why->culprit && why->reruns && !interrupt_signal())
        return rerun(why, error);
    if (why->culprit)
        suggest_lines(why);
    return true;
}

static void clear_repeats(void *data)
{
    const struct repeats *repeats = data;
    g_array_unref((GArray *)repeats->first.stack);
    g_array_unref((GArray *)repeats->first.candidates);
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
