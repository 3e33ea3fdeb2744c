/* cprobe watch */
#include "object_command.h"

#include "resolve/watch_plan.h"

enum { AT = FIRST_OPTION_OF_OBJECT_COMMAND, IF, READS };

static const struct option_entry own_options[] = {
    {.name = "at",
     .id = AT,
     .value = "POINT",
     .help = "take the object's address at each hit of POINT"},
    {.name = "if",
     .id = IF,
     .value = "EXPR",
     .help = "ignore the hits of --at unless they meet this"},
    {.name = "until",
     .id = OBJECT_UNTIL,
     .value = "POINT",
     .help = "end an object's watch when POINT is passed the object"},
    {.name = "reads", .id = READS, .help = "show reads too"},
    {.name = "where",
     .id = OBJECT_WHERE,
     .value = "EXPR",
     .help = "a C expression that writes must meet, as in '$new == 0'"},
    {.name = "show",
     .id = OBJECT_SHOW,
     .value = "EXPR",
     .help = "also show this value at each write; repeatable"},
    {0},
};

struct watch_command {
    struct object_command common;
    const char *at;
    GString *at_condition;
    bool includes_reads;
};

static bool take_option(void *state, int id, const char *value, GError **error)
{
    struct watch_command *watch = state;

    watch->includes_reads |= id == READS;
    if (id == AT)
        return option_once("--at", value, &watch->at, error);
    return id == IF ? where_add(watch->at_condition, value, error)
                    : object_command_take_option(&watch->common, id, value, error);
}

static bool record(void *state, GError **error)
{
    struct watch_command *watch = state;
    struct watch_request request = {.expression = watch->common.subject,
                                    .at = watch->at,
                                    .includes_reads = watch->includes_reads};
    struct condition *at_condition;

    if (!request.expression)
        return FAIL(error, ERROR_USAGE, "Error: watch needs an expression. See --help.");
    if (watch->at_condition->len && !watch->at)
        return FAIL(error, ERROR_USAGE,
                    "Error: --if chooses the hits of --at. --where chooses writes.");
    if (!object_command_parse_condition(&watch->common, watch->at_condition, &at_condition,
                                        error) ||
        !object_command_open(&watch->common, &request.common, error))
        return false;
    if (at_condition)
        at_condition->option = "--if";
    request.at_condition = at_condition;

    const GArray *probes = watch_plan_new(&request, error);
    struct object_recording recording = object_command_recording(&watch->common, probes);
    return probes && record_watch(&recording, error);
}

static int run(const struct command *command, int count, char **words)
{
    g_autoptr(GString) at_condition = g_string_new(NULL);
    struct watch_command watch = {.common = {.run = {.kind = COMMAND_WATCH,
                                                     .take_option = take_option,
                                                     .record = record,
                                                     .state = &watch}},
                                  .at_condition = at_condition};

    return object_command_run(&watch.common, command, count, words);
}

const struct command watch_command = {
    .name = "watch",
    .usage = "cprobe watch EXPR [--at POINT] [--until POINT] [OPTION]... [-- CMD]",
    .summary =
        "Shows each write to an object, with its old and new values and the stack of the writer.\n"
        "EXPR is a global or a part of one, or with --at any object that POINT can name.",
    .example = "cprobe watch -p 4312 config.limit",
    .tables = {own_options, table_options, stack_options, hit_format_option, recording_options,
               target_options, spec_options, output_options},
    .run = run,
};
