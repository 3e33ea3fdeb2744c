/* cprobe follow */
#include "object_command.h"

#include "resolve/follow_plan.h"

enum { IN = FIRST_OPTION_OF_OBJECT_COMMAND };

static const struct option_entry own_options[] = {
    {.name = "where",
     .id = OBJECT_WHERE,
     .value = "EXPR",
     .help = "follow only the objects that meet this at the starting point"},
    {.name = "until",
     .id = OBJECT_UNTIL,
     .value = "POINT",
     .help = "stop following an object when POINT is passed it"},
    {.name = "in", .id = IN, .value = "GLOB", .help = "look only in these functions; repeatable"},
    {.name = "show",
     .id = OBJECT_SHOW,
     .value = "EXPR",
     .help = "show this value of the object in each function; repeatable"},
    {0},
};

struct follow_command {
    struct object_command common;
    GPtrArray *globs; /* const char * */
};

static bool take_option(void *state, int id, const char *value, GError **error)
{
    struct follow_command *follow = state;

    if (id == IN)
        g_ptr_array_add(follow->globs, (void *)value);
    return object_command_take_option(&follow->common, id, value, error);
}

static bool record(void *state, GError **error)
{
    struct follow_command *follow = state;
    struct follow_request request = {.start = follow->common.subject, .globs = follow->globs};

    if (!request.start)
        return FAIL(error, ERROR_USAGE,
                    "Error: follow needs a point and a pointer, as in 'ip_send_skb skb'.");
    if (!object_command_open(&follow->common, &request.common, error))
        return false;

    const GArray *probes = follow_plan_new(&request, error);
    struct object_recording recording = object_command_recording(&follow->common, probes);
    return probes && record_follow(&recording, error);
}

static int run(const struct command *command, int count, char **words)
{
    g_autoptr(GPtrArray) globs = g_ptr_array_new();
    struct follow_command follow = {.common = {.run = {.kind = COMMAND_FOLLOW,
                                                       .take_option = take_option,
                                                       .record = record,
                                                       .state = &follow}},
                                    .globs = globs};

    return object_command_run(&follow.common, command, count, words);
}

const struct command follow_command = {
    .name = "follow",
    .usage = "cprobe follow 'POINT POINTER' [--until POINT] [--in GLOB]... [OPTION]... [-- CMD]",
    .summary = "Shows each function that is passed an object, in order, in whatever task.\n"
               "The object is what POINTER points to at a hit of POINT.",
    .example = "cprobe follow 'ip_send_skb skb' --where 'skb->mark == 1' --show 'skb->len'",
    .tables = {own_options, table_options, stack_options, hit_format_option, recording_options,
               task_options, engine_options, target_options, spec_options, output_options},
    .run = run,
};
