/* cprobe stack-usage */
#include "../output/show.h"
#include "record/flows.h"
#include "recording_command.h"

static bool take_option(void *state, int id, const char *value, GError **error)
{
    return id != OPTION_WORD ||
           FAIL(error, ERROR_USAGE, "Error: unexpected '%s'. Put -- before the command.", value);
}

static char *location_of(const struct stack_entry *entry)
{
    return g_strdup_printf("%s+%#" PRIx64 "%s%s%s", entry->symbol, entry->offset,
                           entry->module ? " [" : "", entry->module ?: "",
                           entry->module ? "]" : "");
}

static const struct code_frame *outer_frame(const struct stack_level *level)
{
    return &g_array_index(level->frames, struct code_frame, level->frames->len - 1);
}

/*
 * The kernel lists the frames that it could unwind, and gives the last one all the bytes that are
 * left. A whole stack ends in entry code, which has little more than the saved registers.
 */
static unsigned bytes_not_unwound(const GArray *levels, unsigned most_bytes)
{
    enum { MOST_ENTRY_FRAME_BYTES = 1024 };
    if (levels->len <= 1)
        return most_bytes;
    unsigned rest = g_array_index(levels, struct stack_level, levels->len - 1).entry->depth;
    return rest > MOST_ENTRY_FRAME_BYTES ? rest : 0;
}

static void warn_if_incomplete(const GArray *levels, unsigned most_bytes)
{
    unsigned rest = bytes_not_unwound(levels, most_bytes);
    if (!rest)
        return;
    output_flush();
    say("Warning: the stack is incomplete. The kernel could unwind only %u frame%s, so %u bytes "
        "belong to functions that it does not tell apart. The maximum is right.",
        levels->len, levels->len == 1 ? "" : "s", rest);
}

static void show_json(const GArray *levels, unsigned most_bytes)
{
    json_object *object = json_object_new_object(), *stack = json_object_new_array();
    FOR_EACH (struct stack_level, level, levels) {
        json_object *frame = json_frame(outer_frame(level), level->object, 0);
        g_autofree char *location = location_of(level->entry);
        json_object_object_del(frame, "address");
        json_put(frame, "depth", json_object_new_int64(level->entry->depth));
        json_put(frame, "size", json_object_new_int64(level->entry->size));
        json_put(frame, "location", json_text(location));
        json_object_array_add(stack, frame);
    }
    json_put(object, "max", json_object_new_int64(most_bytes));
    json_put(object, "stack", stack);
    if (bytes_not_unwound(levels, most_bytes))
        json_put(object, "incomplete", json_object_new_boolean(true));
    print_json(object);
    warn_if_incomplete(levels, most_bytes);
}

static void show_text(const GArray *levels, unsigned most_bytes)
{
    unsigned index = 0;
    print_line("        Depth    Size   Location    (%u entries)", levels->len);
    print_line("        -----    ----   --------");
    FOR_EACH (struct stack_level, level, levels) {
        const struct code_frame *frame = outer_frame(level);
        g_autofree char *location = location_of(level->entry);
        g_autofree char *position =
            frame->file ? g_strdup_printf("%-40s %s:%u", location, frame->file, frame->line) : NULL;
        print_line("%3u) %8u   %5u   %s", index++, level->entry->depth, level->entry->size,
                   position ?: location);
    }
    print_line("Maximum: %u bytes", most_bytes);
    warn_if_incomplete(levels, most_bytes);
}

static bool record(void *state, GError **error)
{
    struct recording_command *run = state;
    if (run->count)
        return FAIL(error, ERROR_USAGE,
                    "Error: stack-usage has no events to --count; use --duration.");
    return recording_open_tracefs(&run->recording, error) &&
           record_stack_usage(&run->recording, run->common.json ? show_json : show_text, error);
}

static int run(const struct command *command, int count, char **words)
{
    struct recording_command usage = {
        .take_option = take_option, .record = record, .state = &usage};
    return recording_command_run(&usage, command, count, words);
}

const struct command stack_usage_command = {
    .name = "stack-usage",
    .usage = "cprobe stack-usage [OPTION]... [-- CMD]",
    .summary = "Shows the deepest kernel stack, of any task, while CMD or the process runs.",
    .example = "cprobe stack-usage -- sync",
    .tables = {recording_options, target_options, output_options},
    .run = run,
};
