/* cprobe lines */
#include "record/line_hits.h"
#include "recording_command.h"

enum { WHERE = FIRST_OWN_OPTION, TIMES };

static const struct option_entry own_options[] = {
    {.name = "where",
     .id = WHERE,
     .value = "EXPR",
     .help = "show only the calls that meet this condition on parameters, $retval or $duration"},
    {.name = "summary",
     .id = VIEW_SUMMARY,
     .help = "show the source, with how often each line ran"},
    {.name = "times",
     .id = TIMES,
     .help = "show the time spent at each line, and how much of it was blocked"},
    {.name = "depth",
     .id = VIEW_DEPTH,
     .value = "N",
     .help = "show N levels of inlined code; 1 is the function's own lines"},
    {.name = "format",
     .id = VIEW_FORMAT,
     .value = "FORMAT",
     .help = "text, json or chrome (for Perfetto)"},
    {0},
};

struct lines {
    struct recording_command run;
    GString *where;
    bool wants_times;
};

static bool take_option(void *state, int id, const char *value, GError **error)
{
    struct lines *lines = state;
    if (id == OPTION_WORD)
        requests_add(&lines->run.common, value);
    lines->wants_times |= id == TIMES;
    return id != WHERE || where_add(lines->where, value, error);
}

static bool record(void *state, GError **error)
{
    struct lines *lines = state;
    struct common_options *common = &lines->run.common;

    if (common->requests->len != 1)
        return FAIL(
            error, ERROR_USAGE,
            "Error: lines needs the name of one function, and -- before a command. See --help.");
    if (lines->wants_times)
        lines->run.recording.what_needs_bpf = "--times";
    if (!requests_parse(common, error))
        return false;

    const struct request *function = &g_array_index(common->requests, struct request, 0);
    lines->run.recording.needs_no_kernel = function->target.kind != BINARY_MODULE;
    if (!recording_open(&lines->run.recording, error))
        return false;
    g_autoptr(Condition) condition = lines->where->len ? condition_parse(lines->where->str) : NULL;
    common->plan.condition = condition;
    /* A saved recording has everything, since a report may ask for another view of it. */
    const struct view_options *view = &lines->run.view.options;
    bool is_saved = lines->run.settings.save_to;
    struct lines_request request = {.plan = {.plan = {.target = function->target,
                                                      .spec = function->spec,
                                                      .options = common->plan},
                                             .levels = view->depth,
                                             .only_counts = view->is_summary && !is_saved},
                                    .most_calls = lines->run.settings.count,
                                    .wants_times = lines->wants_times};

    lines->run.recording.wants_probe_costs =
        is_saved || lines->wants_times || (view->format == FORMAT_JSON && !view->is_summary);
    return record_lines(&lines->run.recording, &request, error);
}

static int run(const struct command *command, int count, char **words)
{
    g_autoptr(GString) where = g_string_new(NULL);
    struct lines lines = {.run = {.kind = COMMAND_LINES,
                                  .take_option = take_option,
                                  .record = record,
                                  .state = &lines},
                          .where = where};
    return recording_command_run(&lines.run, command, count, words);
}

const struct command lines_command = {
    .name = "lines",
    .usage = "cprobe lines [OPTION]... FUNC [-- CMD]",
    .summary = "Shows each call of a function: its arguments, the lines that it ran, the variables "
               "that each\nchanged, and its result.",
    .example = "cprobe lines do_tcp_setsockopt --where '$retval < 0' -- ./prog",
    .tables = {own_options, recording_options, task_options, engine_options, target_options,
               spec_options, output_options},
    .run = run,
};
