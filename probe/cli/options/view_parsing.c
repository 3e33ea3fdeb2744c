#include "view_parsing.h"

#include "base/units.h"
#include "spec/duration.h"
#include "spec/literal.h"

enum { MOST_KEYS = 8 };

const struct option_entry table_options[] = {
    {.name = "by",
     .id = VIEW_BY,
     .value = "EXPR[,EXPR]",
     .help = "count events by these keys, and by stack with -g"},
    {.name = "hist",
     .id = VIEW_HIST,
     .value = "EXPR",
     .help = "sum this number, and draw its histogram"},
    {.name = "top", .id = VIEW_TOP, .value = "N", .help = "show only the first N rows"},
    {.name = "interval",
     .id = VIEW_INTERVAL,
     .value = "SECONDS",
     .help = "print a table for each period of this length"},
    {.name = "sort",
     .id = VIEW_SORT,
     .value = "count|sum|max|p99",
     .help = "the order of the rows, largest first"},
    {0},
};

const struct option_entry tree_options[] = {
    {.name = "depth", .id = VIEW_DEPTH, .value = "N", .help = "show N levels"},
    {.name = "min-time",
     .id = VIEW_MIN_TIME,
     .value = "TIME",
     .help = "hide calls shorter than this (as in 50us), not counting the probes' cost"},
    {.name = "summary",
     .id = VIEW_SUMMARY,
     .help = "show the number of calls and their times for each function"},
    {.name = "format",
     .id = VIEW_FORMAT,
     .value = "FORMAT",
     .help = "text, json, chrome (for Perfetto), folded (for flame graphs) or pprof"},
    {0},
};

const struct option_entry summary_options[] = {
    {.name = "sort",
     .id = VIEW_SORT,
     .value = "count|sum|max|p99",
     .help = "the order of --summary, largest first (default: sum)"},
    {0},
};

const struct option_entry age_options[] = {
    {.name = "older-than",
     .id = VIEW_OLDER_THAN,
     .value = "TIME",
     .help = "list only leaked objects that are at least this old (as in 30s or 5m)"},
    {0},
};

static const char *const format_names[] = {
    [FORMAT_TEXT] = "text",   [FORMAT_JSON] = "json",     [FORMAT_FOLDED] = "folded",
    [FORMAT_PPROF] = "pprof", [FORMAT_CHROME] = "chrome", NULL};

/* Between them, these tables have every view option. */
static const struct option_entry *find_option(int id, const char *name)
{
    const struct option_entry *tables[] = {table_options, tree_options, age_options};

    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
        for (const struct option_entry *entry = tables[i]; entry->name; entry++) {
            if (entry->id == id || g_strcmp0(entry->name, name) == 0)
                return entry;
        }
    }
    return NULL;
}

int view_option_named(const char *name)
{
    const struct option_entry *entry = find_option(0, name);
    return entry ? entry->id : 0;
}

struct view_parser view_parser_new(struct arena *arena, enum command_kind command)
{
    return (struct view_parser){.options = {.command = command, .keys = arena_pointer_array(arena)},
                                .words = arena_pointer_array(arena),
                                .arena = arena};
}

static struct argument *parse_argument(struct arena *arena, const char *text, size_t length,
                                       GError **error)
{
    g_autofree char *own = g_strstrip(g_strndup(text, length));
    struct argument *argument = argument_of_text(own, error);

    if (!argument)
        return NULL;
    arena_adopt(arena, argument, argument_free);
    if (argument->kind == ARGUMENT_VARS || argument->kind == ARGUMENT_PARAMS)
        return FAIL_NULL(error, ERROR_USAGE, "Error: a table takes single values, not %s.", own);
    return argument;
}

/* Commas separate the keys, except inside brackets or quotes. */
static bool add_keys(struct view_parser *parser, const char *list, GError **error)
{
    int depth = 0;

    for (const char *start = list, *at = list;; at++) {
        if (literal_length(at)) {
            at += literal_length(at) - 1;
            continue;
        }
        depth += (*at == '(' || *at == '[') - (*at == ')' || *at == ']');
        if (*at && (*at != ',' || depth))
            continue;
        if (parser->options.keys->len == MOST_KEYS)
            return FAIL(error, ERROR_USAGE, "Error: --by takes at most %d keys.", MOST_KEYS);
        struct argument *key = parse_argument(parser->arena, start, at - start, error);
        if (key)
            g_ptr_array_add(parser->options.keys, key);
        if (!key || !*at)
            return key;
        start = at + 1;
    }
}

static bool take_interval(struct view_options *options, const char *value, GError **error)
{
    uint64_t nanoseconds;

    if (!duration_parse_option(value, &nanoseconds) || nanoseconds < NANOSECONDS_PER_SECOND / 10)
        return FAIL(error, ERROR_USAGE,
                    "Error: --interval takes a number of seconds, 0.1 or more, not '%s'.", value);
    options->period = (int64_t)(nanoseconds / NANOSECONDS_PER_MICROSECOND);
    return true;
}

static bool take_amount(struct view_parser *parser, const char *value, GError **error)
{
    if (parser->options.amount)
        return FAIL(error, ERROR_USAGE, "Error: --hist can be given only once.");
    struct argument *summed = parse_argument(parser->arena, value, strlen(value), error);

    if (summed)
        summed->is_summed = true;
    parser->options.amount = summed;
    return summed;
}

static bool take_least_time(struct view_options *options, const char *value, GError **error)
{
    char *end;
    bool is_zero = g_ascii_strtod(value, &end) == 0 && !*end;

    options->least_time = 0;
    if (*value && (is_zero || duration_read(value, &options->least_time) == strlen(value)))
        return true;
    return FAIL(error, ERROR_USAGE,
                "Error: --min-time takes a number and a unit (ns, us, ms or s), not '%s'.", value);
}

static bool take_least_age(struct view_options *options, const char *value, GError **error)
{
    if (duration_parse_option(value, &options->least_age))
        return true;
    return FAIL(error, ERROR_USAGE,
                "Error: --older-than takes a number and a unit (ns, us, ms, s, m or h), not '%s'.",
                value);
}

static bool take_sort(struct view_options *options, const char *value, GError **error)
{
    static const char *const names[] = {"count", "sum", "max", "p99", NULL};
    static const enum row_sort sorts[] = {SORT_BY_COUNT, SORT_BY_SUM, SORT_BY_MAX, SORT_BY_P99};
    int choice;

    if (!option_choice("--sort", value, names, &choice, error))
        return false;
    options->sort = sorts[choice];
    return true;
}

static bool take_value(struct view_parser *parser, enum view_option id, const char *value,
                       GError **error)
{
    struct view_options *options = &parser->options;
    uint64_t depth = 0;
    int format = FORMAT_TEXT;
    bool is_valid = true;

    switch (id) {
    case VIEW_FORMAT:
        is_valid = option_choice("--format", value, format_names, &format, error);
        options->format = format;
        break;
    case VIEW_DEPTH:
        is_valid = option_number("--depth", value, 1, INT_MAX, &depth, error);
        options->depth = depth;
        break;
    case VIEW_SUMMARY:
        options->is_summary = true;
        break;
    case VIEW_SORT:
        return take_sort(options, value, error);
    case VIEW_MIN_TIME:
        return take_least_time(options, value, error);
    case VIEW_OLDER_THAN:
        return take_least_age(options, value, error);
    case VIEW_BY:
        return add_keys(parser, value, error);
    case VIEW_HIST:
        return take_amount(parser, value, error);
    case VIEW_TOP:
        return option_number("--top", value, 1, INT_MAX, &options->top, error);
    case VIEW_INTERVAL:
        return take_interval(options, value, error);
    }
    return is_valid;
}

bool view_parser_take(struct view_parser *parser, int id, const char *value, GError **error)
{
    const struct option_entry *entry = find_option(id, NULL);

    if (!entry)
        return true;
    g_ptr_array_add(parser->words, (void *)entry->name);
    g_ptr_array_add(parser->words, (void *)arena_keep_string(parser->arena, value ?: ""));
    return take_value(parser, id, value ?: "", error);
}

static bool has_call_tree(enum command_kind command)
{
    return command == COMMAND_CALLS || command == COMMAND_GRAPH;
}

static bool check_format(const struct view_options *options, enum command_kind command,
                         GError **error)
{
    const char *name = format_names[options->format];
    bool has_profile = has_call_tree(command) || command_shows_hits(command) ||
                       command == COMMAND_LEAKS || command == COMMAND_SLOW;
    bool has_rows = options->keys->len || options->top || options->period || options->sort;

    if (options->format == FORMAT_TEXT || options->format == FORMAT_JSON)
        return true;
    if (options->is_summary)
        return FAIL(error, ERROR_USAGE, "Error: --summary is printed only as text or JSON.");
    if (is_profile_format(options->format) ? !has_profile : command == COMMAND_STACK_USAGE)
        return FAIL(error, ERROR_USAGE, "Error: %s has no --format %s.", command_kind_name(command),
                    name);
    if (is_profile_format(options->format) && has_rows)
        return FAIL(error, ERROR_USAGE,
                    "Error: --format %s is a table of its own, by stack alone. It takes no --by, "
                    "--top, --interval or --sort.",
                    name);
    if (options->format == FORMAT_CHROME &&
        (options->keys->len || options->amount || options->top || options->period))
        return FAIL(error, ERROR_USAGE,
                    "Error: --format chrome is a timeline, and shows no table.");
    return true;
}

static bool check_sort(const struct view_options *options, enum command_kind command,
                       GError **error)
{
    bool is_by_amount = options->sort != SORT_BY_COUNT;

    if (!options->sort || (has_call_tree(command) && options->is_summary) ||
        (command == COMMAND_SLOW && options->keys->len))
        return true;
    if (counts_hits(options))
        return !is_by_amount || options->amount ||
               FAIL(error, ERROR_USAGE, "Error: without --hist, --sort takes only count.");
    if (command == COMMAND_LEAKS)
        return !is_by_amount || options->sort == SORT_BY_SUM ||
               FAIL(error, ERROR_USAGE, "Error: for leaks, --sort takes count or sum.");
    return FAIL(error, ERROR_USAGE, "Error: --sort needs a table, such as that of %s.",
                has_call_tree(command) ? "--summary" : "--by");
}

static bool check_age(const struct view_options *options, GError **error)
{
    if (!options->least_age)
        return true;
    if (options->command != COMMAND_LEAKS)
        return FAIL(error, ERROR_USAGE, "Error: a recording of %s takes no --older-than.",
                    command_kind_name(options->command));
    return (!counts_hits(options) && options->format != FORMAT_CHROME) ||
           FAIL(error, ERROR_USAGE,
                "Error: --older-than does not go with --by, --hist or --format chrome.");
}

bool view_options_check(const struct view_options *options, GError **error)
{
    enum command_kind command = options->command;
    const char *of_calls = options->least_time   ? "--min-time"
                           : options->is_summary ? "--summary"
                           : options->depth      ? "--depth"
                                                 : NULL;

    if (of_calls && counts_hits(options))
        return FAIL(error, ERROR_USAGE, "Error: %s does not go with a table of --by or --hist.",
                    of_calls);
    if (of_calls && !has_call_tree(command) && (command != COMMAND_LINES || options->least_time))
        return FAIL(error, ERROR_USAGE, "Error: a recording of %s takes no %s.",
                    command_kind_name(command), of_calls);
    if (command == COMMAND_SLOW && (options->amount || options->period))
        return FAIL(error, ERROR_USAGE, "Error: a recording of slow takes no %s.",
                    options->amount ? "--hist" : "--interval");
    return check_format(options, command, error) && check_sort(options, command, error) &&
           check_age(options, error);
}

bool where_add(GString *all, const char *more, GError **error)
{
    if (!more[strspn(more, " \t\r\n")])
        return FAIL(error, ERROR_USAGE, "Error: --where needs a condition, and this one is empty.");
    if (all->len)
        g_string_append_printf(g_string_prepend_c(all, '('), ") && (%s)", more);
    else
        g_string_assign(all, more);
    return true;
}
