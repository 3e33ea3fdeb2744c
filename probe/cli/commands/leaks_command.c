/* cprobe leaks */
#include "../output/show.h"
#include "recording_command.h"

#include "record/leak_search.h"

enum { ALLOC = FIRST_OWN_OPTION, FREE, KEY_FIELD, SIZE_FIELD, FORMAT };
enum format { TEXT, JSON_LINES, FOLDED };

static const struct option_entry own_options[] = {
    {.name = "alloc",
     .id = ALLOC,
     .value = "WHAT",
     .help = "a spec or existing event that allocates; repeatable"},
    {.name = "free", .id = FREE, .value = "WHAT", .help = "likewise, that frees"},
    {.name = "key",
     .id = KEY_FIELD,
     .value = "FIELD",
     .help = "the field that pairs them (default: ptr)"},
    {.name = "size",
     .id = SIZE_FIELD,
     .value = "FIELD",
     .help = "the field to sum (default: size)"},
    {0},
};

static const struct option_entry format_option[] = {
    {.name = "format",
     .id = FORMAT,
     .value = "text|json|folded",
     .help = "folded is for flame graphs"},
    {0},
};

struct leaks_command {
    struct recording_command run;
    GArray *sources;  /* struct leak_source */
    GPtrArray *files; /* const char *: each -x */
    struct leak_options options;
    int format;
    bool needs_sources; /* an option was given that goes only with --alloc and --free */
};

static bool take_option(void *state, int id, const char *value, GError **error)
{
    static const char *const formats[] = {
        [TEXT] = "text", [JSON_LINES] = "json", [FOLDED] = "folded", NULL};
    struct leaks_command *leaks = state;
    struct leak_source source = {.role = id == ALLOC ? LEAK_ALLOCATES : LEAK_FREES,
                                 .text = value,
                                 .target = leaks->run.common.target};

    leaks->needs_sources |= id == KEY_FIELD || id == SIZE_FIELD || id == 'k' || id == 'm';
    switch (id) {
    case OPTION_WORD:
        return FAIL(error, ERROR_USAGE,
                    "Error: unexpected '%s'. Quote each spec, and put -- before the command.",
                    value);
    case ALLOC:
    case FREE:
        g_array_append_val(leaks->sources, source);
        return true;
    case 'x':
        g_ptr_array_add(leaks->files, (void *)value);
        return true;
    case KEY_FIELD:
        leaks->options.key_field = value;
        return true;
    case SIZE_FIELD:
        leaks->options.size_field = value;
        leaks->options.is_size_required = true;
        return true;
    case FORMAT:
        return option_choice("--format", value, formats, &leaks->format, error);
    default:
        return true;
    }
}

/* Gives each source its existing events, or else a set from the array that is returned. */
static GPtrArray *resolve_sources(struct leaks_command *leaks, GError **error)
{
    struct common_options *common = &leaks->run.common;
    struct existing_events *existing = leaks->run.recording.existing;
    struct target_request last_target = common->target;

    g_array_set_size(common->requests, 0);
    leak_sources_sort(leaks->sources);
    FOR_EACH (struct leak_source, source, leaks->sources) {
        if (existing_events_are_meant(existing, source->text)) {
            source->existing = existing_events_matching(existing, source->text, error);
            if (!source->existing)
                return NULL;
        } else {
            common->target = source->target;
            requests_add(common, source->text);
        }
    }
    common->target = last_target;

    GPtrArray *sets =
        requests_parse(common, error) ? recording_command_plan(&leaks->run, error) : NULL;
    unsigned next = 0;
    FOR_EACH (struct leak_source, source, leaks->sources) {
        if (sets && !source->existing)
            source->planned = sets->pdata[next++];
    }
    return sets;
}

static void append_amount(GString *text, const struct leak_report *report, const struct row *amount)
{
    if (report->has_sizes)
        g_string_append_printf(text, "%" PRIu64 " bytes in ", amount->sum);
    g_string_append_printf(text, "%" PRIu64 " object%s", amount->count,
                           amount->count == 1 ? "" : "s");
}

static void print_group(enum format format, const struct recording_result *result,
                        const struct leak_report *report, const struct leak_group *group)
{
    g_autoptr(GString) text = g_string_new(NULL);
    if (format == JSON_LINES) {
        json_object *object = json_object_new_object();
        json_put(object, "count", json_object_new_uint64(group->row.count));
        json_put(object, "bytes",
                 report->has_sizes ? json_object_new_uint64(group->row.sum) : NULL);
        json_put(object, "stack", json_stack(group->stack));
        json_put(object, "unsure",
                 json_object_new_boolean(report->doubts || report->replaced->len ||
                                         report->lacks_allocator));
        json_mark_incomplete(object, result, NULL);
        print_json(object);
    } else if (format == FOLDED) {
        append_folded_stack(text, group->stack);
        g_string_append_printf(text, "%s %" PRIu64 "\n", text->len ? "" : "[unknown]",
                               report->has_sizes ? group->row.sum : group->row.count);
    } else {
        append_amount(text, report, &group->row);
        append_stack(g_string_append(text, " allocated at:\n"), group->stack);
        g_string_append_c(text, '\n');
    }
    print_built(text);
}

static void print_replaced(enum format format, const struct leak_group *group)
{
    if (format == JSON_LINES) {
        json_object *object = json_object_new_object();
        json_put(object, "event", json_text("replaced"));
        json_put(object, "count", json_object_new_uint64(group->replaced));
        json_put(object, "stack", json_stack(group->stack));
        print_json(object);
    } else if (format == TEXT) {
        g_autoptr(GString) text = g_string_new(NULL);
        g_string_printf(text, "%" PRIu64 " object%s allocated again while live, after:\n",
                        group->replaced, group->replaced == 1 ? "" : "s");
        append_stack(text, group->stack);
        print_built(g_string_append_c(text, '\n'));
    }
}

G_GNUC_PRINTF(2, 3)
static void print_doubt(enum format format, const char *reason, ...)
{
    va_list values;
    va_start(values, reason);
    g_autofree char *text = g_strdup_vprintf(reason, values);
    va_end(values);
    if (format == TEXT)
        print_line("This report is unsure: %s", text);
    else
        say("This report is unsure: %s", text);
}

static void print_doubts(enum format format, const struct leak_report *report)
{
    uint64_t replaced = 0;
    FOR_EACH_POINTER (const struct leak_group, group, report->replaced)
        replaced += group->replaced;

    if (report->doubts)
        print_doubt(format,
                    "%" PRIu64 " events were lost, missed or unreadable, so it may list freed "
                    "objects and lack leaked ones.",
                    report->doubts);
    if (replaced)
        print_doubt(format,
                    "%" PRIu64 " object%s allocated again while live, and left out of the total. "
                    "Either a free was not seen, or the key has several references and may leak.",
                    replaced, replaced == 1 ? " was" : "s were");
    if (report->has_kernel_objects && report->groups->len)
        say("Note: a kernel object is listed too if its free was still to come, as after RCU.");
    if (report->ended_by_exec)
        say("Note: %" PRIu64 " object%s left out, because an exec replaced the process's memory.",
            report->ended_by_exec, report->ended_by_exec == 1 ? " is" : "s are");
    if (report->lacks_allocator)
        print_doubt(format, "it lacks the objects of an allocator that was not followed.");
}

static void print_report(void *state, const struct leak_report *report)
{
    const struct leaks_command *leaks = state;
    const struct recording_result *result = &leaks->run.recording.result;
    struct row total = {0};
    g_autoptr(GString) amount = g_string_new(NULL);

    FOR_EACH_POINTER (const struct leak_group, group, report->groups) {
        print_group(leaks->format, result, report, group);
        total.sum += group->row.sum;
        total.count += group->row.count;
    }
    FOR_EACH_POINTER (const struct leak_group, group, report->replaced)
        print_replaced(leaks->format, group);
    append_amount(amount, report, &total);
    if (leaks->format == TEXT)
        print_line("%s never freed, from %u stack%s.", amount->str, report->groups->len,
                   report->groups->len == 1 ? "" : "s");
    if (leaks->format == JSON_LINES) {
        print_json_loss("overflow", result->lost);
        print_json_loss("missed", result->missed);
    }
    if (leaks->format == TEXT && recording_is_incomplete(result, NULL))
        print_line("This report is incomplete: it ends where the probes came off, and lists "
                   "objects that were freed later.");
    print_doubts(leaks->format, report);
}

static bool record(void *state, GError **error)
{
    struct leaks_command *leaks = state;
    struct recording_command *run = &leaks->run;
    unsigned allocators = 0;

    FOR_EACH (struct leak_source, source, leaks->sources)
        allocators += source->role == LEAK_ALLOCATES;
    bool has_workload = run->recording.workload.command || run->recording.workload.pid;
    if (leaks->sources->len ? !allocators || allocators == leaks->sources->len : !has_workload)
        return FAIL(error, ERROR_USAGE,
                    "Error: leaks needs both --alloc and --free; or neither, and a command or -p "
                    "PID. See --help.");
    if (!leaks->sources->len && leaks->needs_sources)
        return FAIL(error, ERROR_USAGE,
                    "Error: -k, -m, --key and --size go with --alloc and --free.");
    leaks->format = run->common.json ? JSON_LINES : leaks->format;
    run->remarks = leaks->format == JSON_LINES ? REMARKS_AS_JSON : REMARKS_NOT_AT_ALL;
    leaks->options.stack = run->stack;
    leaks->options.plan = run->common.plan;
    leaks->options.more_files = leaks->files;
    leaks->options.most_events = run->count;
    if (!recording_open(&run->recording, error))
        return false;

    g_autoptr(GPtrArray) sets = resolve_sources(leaks, error);
    return sets && leak_search(&run->recording, leaks->sources, &leaks->options, print_report,
                               leaks, error);
}

static void clear_source(void *source)
{
    g_clear_pointer(&((struct leak_source *)source)->existing, g_ptr_array_unref);
}

static int run(const struct command *command, int count, char **words)
{
    g_autoptr(GArray) sources = ARRAY_OF(struct leak_source);
    g_autoptr(GPtrArray) files = g_ptr_array_new();
    struct leaks_command leaks = {
        .run = {.take_option = take_option, .record = record, .state = &leaks},
        .sources = sources,
        .files = files,
        .options = {.key_field = "ptr", .size_field = "size"}};

    g_array_set_clear_func(sources, clear_source);
    return recording_command_run(&leaks.run, command, count, words);
}

const struct command leaks_command = {
    .name = "leaks",
    .usage = "cprobe leaks [OPTION]... -- CMD\n       cprobe leaks [OPTION]... -p PID\n       "
             "cprobe leaks [OPTION]... --alloc WHAT --free WHAT [-- CMD]",
    .summary = "Pairs allocations with frees, and shows what was never freed, by call stack, "
               "largest first.\nWithout --alloc and --free, it follows malloc and its kin, and "
               "C++'s new and delete;\n-x adds those of a file that is loaded later.",
    .example = "cprobe leaks -- ./prog",
    .tables = {own_options, stack_options, format_option, recording_options, task_options,
               engine_options, target_options, output_options},
    .run = run,
};
