/* cprobe report */
#include "recording_command.h"

#include "../views/view.h"
#include "analyze/periods.h"
#include "analyze/query.h"
#include "store/recording_reader.h"

#include <stdlib.h>

enum { WHERE = FIRST_OWN_OPTION, EVENTS };

static const struct option_entry own_options[] = {
    {.name = "where",
     .id = WHERE,
     .value = "EXPR",
     .help = "show only the events or calls whose recorded fields meet this condition"},
    {.name = "events",
     .id = EVENTS,
     .help = "ignore the view options that the recording was made with"},
    {0},
};

struct report {
    struct common_options common;
    struct event_stream *stream;
    const char *path;
    GString *where;
    struct view_parser given; /* the view options on this command line */
    bool ignores_saved_options;
};

static bool take_option(void *state, int id, const char *value, GError **error)
{
    struct report *report = state;

    if (id == OPTION_WORD && report->path)
        return FAIL(error, ERROR_USAGE, "Error: unexpected '%s'. report reads one file.", value);
    if (id == OPTION_WORD)
        report->path = value;
    report->ignores_saved_options |= id == EVENTS;
    return id == WHERE ? where_add(report->where, value, error)
                       : view_parser_take(&report->given, id, value, error);
}

static bool was_given(const struct report *report, int id)
{
    for (unsigned i = 0; i < report->given.words->len; i += 2) {
        if (view_option_named(report->given.words->pdata[i]) == id)
            return true;
    }
    return false;
}

/* A saved option gives way to the same option, and to any other that it cannot be used with. */
static bool is_overridden(const struct report *report, int id, const char *value)
{
    const struct view_options *given = &report->given.options;
    bool is_plain = given->format == FORMAT_TEXT || given->format == FORMAT_JSON;
    bool has_rows = given->keys->len || given->top || given->period || given->sort;

    if (report->ignores_saved_options || was_given(report, id))
        return true;
    switch (id) {
    case VIEW_FORMAT:
        return (strcmp(value, "json") != 0 && (has_rows || given->is_summary)) ||
               (strcmp(value, "chrome") == 0 && given->least_age);
    case VIEW_DEPTH:
    case VIEW_MIN_TIME:
        return counts_hits(given);
    case VIEW_SUMMARY:
        return counts_hits(given) || !is_plain;
    case VIEW_HIST:
        return given->format == FORMAT_CHROME;
    case VIEW_OLDER_THAN:
        return counts_hits(given) || given->format == FORMAT_CHROME;
    case VIEW_SORT:
        return !is_plain ||
               (counts_hits(given) && !command_shows_hits(report->stream->header.command));
    default:
        return !is_plain;
    }
}

/* If `overrides` is not NULL, the options that its command line overrides are left out. */
static bool take_words(struct view_parser *parser, const GPtrArray *words,
                       const struct report *overrides, GError **error)
{
    for (unsigned i = 0; i + 1 < words->len; i += 2) {
        int id = view_option_named(words->pdata[i]);
        const char *value = words->pdata[i + 1];

        if (!(overrides && is_overridden(overrides, id, value)) &&
            !view_parser_take(parser, id, value, error))
            return false;
    }
    return true;
}

/* For `graph` and `lines`, --depth has also limited what was recorded. */
static void warn_of_missing_levels(const struct report *report, const struct view_options *saved)
{
    enum command_kind command = report->stream->header.command;
    bool wants_more = report->given.options.depth > saved->depth ||
                      (!report->given.options.depth && is_overridden(report, VIEW_DEPTH, ""));

    if ((command == COMMAND_GRAPH || command == COMMAND_LINES) && saved->depth && wants_more)
        say("Warning: the run had --depth %u, so deeper levels were not recorded.", saved->depth);
}

static bool show(struct report *report, struct recording_reader *reader, GError **error)
{
    struct event_stream *stream = report->stream;
    struct view_parser saved = view_parser_new(stream->arena, stream->header.command);
    struct view_parser merged = view_parser_new(stream->arena, stream->header.command);
    const struct view_options *options = &merged.options;

    report->given.options.command = stream->header.command;
    if (!take_words(&saved, stream->header.view_options, NULL, error) ||
        !take_words(&merged, stream->header.view_options, report, error) ||
        !take_words(&merged, report->given.words, NULL, error) ||
        !view_options_check(options, error) || !check_output_format(options->format, error))
        return false;
    warn_of_missing_levels(report, &saved.options);

    struct query_request request = {.where = report->where->len ? report->where->str : NULL,
                                    .keys = options->keys,
                                    .amount = options->amount,
                                    .wants_only_hits = counts_hits(options)};
    struct query *query = query_new(stream, &request, error);
    if (!query)
        return false;
    if (query_needs_survey(query) &&
        (!recording_reader_replay(reader, query_survey(query), error) ||
         !query_check(query, stream->messages, error)))
        return false;
    struct event_sink *sink = query_filter(query, view_new(stream, options, stream->messages));

    if (!options->period || options->period != saved.options.period)
        sink = periods_new(stream, options->period, sink);
    return recording_reader_replay(reader, sink, error);
}

static bool open_and_show(struct report *report, GError **error)
{
    if (!report->path && report->common.command && !report->common.command[1])
        report->path = *report->common.command;
    else if (!report->path || report->common.command)
        return FAIL(error, ERROR_USAGE,
                    "Error: report needs one file that --save has written. See --help.");
    if (report->common.json)
        view_parser_take(&report->given, VIEW_FORMAT, "json", NULL);

    struct recording_reader *reader =
        check_output_is_apart(report->path, error)
            ? recording_reader_open(report->stream, report->path, error)
            : NULL;
    return reader && show(report, reader, error);
}

static int run(const struct command *command, int count, char **words)
{
    g_autoptr(EventStream) stream = event_stream_new();
    g_autoptr(GError) error = NULL;
    struct report own = {.stream = stream,
                         .where = arena_text(stream->arena),
                         .given = view_parser_new(stream->arena, COMMAND_TRACE)};

    if (options_parse(command, count, words, &own.common, take_option, &own, &error))
        open_and_show(&own, &error);
    common_options_clear(&own.common);
    output_flush();
    return error ? report(error) : EXIT_SUCCESS;
}

const struct command report_command = {
    .name = "report",
    .usage = "cprobe report [OPTION]... FILE",
    .summary = "Prints a recording that --save has stored. With no options it prints what the live "
               "run would have.\nIt needs neither root nor the traced programs.",
    .example = "cprobe report run.db --min-time 5ms --format chrome -o run.json",
    .tables = {own_options, table_options, tree_options, age_options, output_options},
    .run = run,
};
