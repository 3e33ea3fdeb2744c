/* cprobe leaks */
#include "recording_command.h"

#include "record/leak_search.h"

enum { ALLOC = FIRST_OWN_OPTION, FREE, GET, PUT, KEY_FIELD, SIZE_FIELD };

static const struct option_entry own_options[] = {
    {.name = "alloc",
     .id = ALLOC,
     .value = "WHAT",
     .help = "a spec or existing event that allocates; repeatable"},
    {.name = "free",
     .id = FREE,
     .value = "WHAT",
     .help = "a spec or existing event that frees; repeatable"},
    {.name = "get",
     .id = GET,
     .value = "WHAT",
     .help = "a spec or existing event that takes a reference; repeatable"},
    {.name = "put",
     .id = PUT,
     .value = "WHAT",
     .help = "a spec or existing event that drops a reference; repeatable"},
    {.name = "key",
     .id = KEY_FIELD,
     .value = "FIELD",
     .help = "the field that identifies an object (default: ptr)"},
    {.name = "size",
     .id = SIZE_FIELD,
     .value = "FIELD",
     .help = "the field to sum (default: size)"},
    {0},
};

static const struct option_entry shown_options[] = {
    {.name = "format",
     .id = VIEW_FORMAT,
     .value = "FORMAT",
     .help = "text, json, folded (for flame graphs), pprof or chrome (for Perfetto)"},
    {.name = "sort",
     .id = VIEW_SORT,
     .value = "count|sum",
     .help = "order the stacks by objects or by bytes (default: sum)"},
    {.name = "top", .id = VIEW_TOP, .value = "N", .help = "show only the first N stacks"},
    {.name = "interval",
     .id = VIEW_INTERVAL,
     .value = "SECONDS",
     .help = "print a report after each period, with what keeps growing first"},
    {0},
};

struct leaks_command {
    struct recording_command run;
    GArray *sources;  /* struct leak_source */
    GPtrArray *files; /* const char *: each -x */
    struct leak_options options;
    bool needs_sources; /* an option was given that goes only with specs or events */
};

static bool add_source(struct leaks_command *leaks, enum site_role role, const char *text)
{
    struct leak_source source = {.role = role, .text = text, .target = leaks->run.common.target};

    g_array_append_val(leaks->sources, source);
    return true;
}

static bool take_option(void *state, int id, const char *value, GError **error)
{
    struct leaks_command *leaks = state;

    leaks->needs_sources |= id == KEY_FIELD || id == SIZE_FIELD || id == 'k' || id == 'm';
    switch (id) {
    case OPTION_WORD:
        return FAIL(error, ERROR_USAGE,
                    "Error: unexpected '%s'. Quote each spec, and put -- before the command.",
                    value);
    case ALLOC:
        return add_source(leaks, SITE_ALLOCATION, value);
    case FREE:
        return add_source(leaks, SITE_FREE, value);
    case GET:
        return add_source(leaks, SITE_GET, value);
    case PUT:
        return add_source(leaks, SITE_PUT, value);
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
    default:
        return true;
    }
}

/* Gives each source its existing events, or else its planned ones. */
static bool resolve_sources(struct leaks_command *leaks, GError **error)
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
                return false;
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

static bool has_source(const struct leaks_command *leaks, enum site_role role)
{
    FOR_EACH (const struct leak_source, source, leaks->sources) {
        if (source->role == role)
            return true;
    }
    return false;
}

static bool check_usage(const struct leaks_command *leaks, GError **error)
{
    const struct workload_options *workload = &leaks->run.recording.workload;
    bool has_pair = has_source(leaks, SITE_ALLOCATION) && has_source(leaks, SITE_FREE);

    if (has_source(leaks, SITE_GET) != has_source(leaks, SITE_PUT))
        return FAIL(error, ERROR_USAGE, "Error: leaks needs both --get and --put, or neither.");
    if (has_source(leaks, SITE_GET))
        return !leaks->options.is_size_required ||
               FAIL(error, ERROR_USAGE, "Error: --size does not go with --get and --put.");
    if (leaks->sources->len ? !has_pair : !workload->command && !workload->pid)
        return FAIL(error, ERROR_USAGE,
                    "Error: leaks needs both --alloc and --free; or --get and --put; or none of "
                    "those, and a command or -p PID. See --help.");
    return leaks->sources->len || !leaks->needs_sources ||
           FAIL(error, ERROR_USAGE,
                "Error: -k, -m, --key and --size go with --alloc and --free, or --get and --put.");
}

static bool record(void *state, GError **error)
{
    struct leaks_command *leaks = state;
    struct recording_command *run = &leaks->run;

    if (!check_usage(leaks, error))
        return false;
    leaks->options.counts_references = has_source(leaks, SITE_GET);
    if (leaks->options.counts_references)
        leaks->options.size_field = NULL;
    leaks->options.period = run->view.options.period;
    leaks->options.stack = run->settings.stack;
    leaks->options.plan = run->common.plan;
    leaks->options.more_files = leaks->files;
    run->recording.needs_no_kernel = !leaks->sources->len;
    return recording_open(&run->recording, error) && resolve_sources(leaks, error) &&
           record_leaks(&run->recording, leaks->sources, &leaks->options, error);
}

static void clear_source(void *source)
{
    g_clear_pointer(&((struct leak_source *)source)->existing, g_ptr_array_unref);
}

static int run(const struct command *command, int count, char **words)
{
    g_autoptr(GArray) sources = ARRAY_OF(struct leak_source);
    g_autoptr(GPtrArray) files = g_ptr_array_new();
    struct leaks_command leaks = {.run = {.kind = COMMAND_LEAKS,
                                          .take_option = take_option,
                                          .record = record,
                                          .state = &leaks},
                                  .sources = sources,
                                  .files = files,
                                  .options = {.key_field = "ptr", .size_field = "size"}};

    g_array_set_clear_func(sources, clear_source);
    return recording_command_run(&leaks.run, command, count, words);
}

const struct command leaks_command = {
    .name = "leaks",
    .usage = "cprobe leaks [OPTION]... -- CMD\n       cprobe leaks [OPTION]... -p PID\n       "
             "cprobe leaks [OPTION]... --alloc WHAT --free WHAT [-- CMD]\n       "
             "cprobe leaks [OPTION]... --get WHAT --put WHAT [-- CMD]",
    .summary =
        "Pairs allocations with frees, and shows what was never freed, by call stack, "
        "largest first.\nWithout --alloc and --free, it follows malloc and its relatives, and "
        "C++'s new and delete;\n-x adds those of a file that is loaded later.\nWith --get and "
        "--put, it shows the stacks of each object whose reference count does not balance.",
    .example = "cprobe leaks -- ./prog",
    .tables = {own_options, stack_options, shown_options, age_options, recording_options,
               task_options, engine_options, target_options, output_options},
    .run = run,
};
