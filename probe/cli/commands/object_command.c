#include "object_command.h"

bool option_once(const char *option, const char *value, const char **place, GError **error)
{
    if (*place)
        return FAIL(error, ERROR_USAGE, "Error: %s can be given only once.", option);
    *place = value;
    return true;
}

bool object_command_take_option(struct object_command *command, int id, const char *value,
                                GError **error)
{
    struct argument *shown;

    switch (id) {
    case OBJECT_WHERE:
        return where_add(command->where, value, error);
    case OBJECT_UNTIL:
        return option_once("--until", value, &command->until, error);
    case OBJECT_SHOW:
        if ((shown = argument_of_text(value, error)))
            g_ptr_array_add(command->shown, shown);
        return shown;
    case OPTION_WORD:
        if (command->subject)
            return FAIL(error, ERROR_USAGE,
                        "Error: unexpected '%s' after '%s'. Put what belongs together in quotes, "
                        "and a command after --.",
                        value, command->subject);
        command->subject = value;
        return true;
    default:
        return true;
    }
}

bool object_command_parse_condition(const struct object_command *command, const GString *text,
                                    struct condition **condition, GError **error)
{
    struct arena *arena = command->run.recording.stream->arena;

    *condition = text->len ? ADOPT(arena, condition_parse(text->str), condition_free) : NULL;
    return !*condition || !(*condition)->syntax_error ||
           error_pass(error, &(*condition)->syntax_error);
}

bool object_command_open(struct object_command *command, struct object_request *request,
                         GError **error)
{
    struct recording_command *run = &command->run;
    struct recording *recording = &run->recording;
    GPtrArray *shown = arena_pointer_array(recording->stream->arena);
    struct condition *condition;

    recording->what_needs_bpf = command_kind_name(run->kind);
    if (run->common.requests->len)
        return FAIL(error, ERROR_USAGE, "Error: %s takes no --file.", recording->what_needs_bpf);
    if (!object_command_parse_condition(command, command->where, &condition, error) ||
        !recording_open(recording, error))
        return false;
    g_ptr_array_extend(shown, command->shown, NULL, NULL);
    g_ptr_array_extend(shown, table_arguments_of(run), NULL, NULL);
    *request = (struct object_request){.targets = recording->targets,
                                       .target = run->common.target,
                                       .capabilities = &recording->engine->capabilities,
                                       .options = run->common.plan,
                                       .until = command->until,
                                       .shown = shown,
                                       .diagnostics = recording->diagnostics,
                                       .arena = recording->stream->arena};
    request->options.condition = condition;
    return true;
}

struct object_recording object_command_recording(struct object_command *command,
                                                 const GArray *probes)
{
    struct recording_command *run = &command->run;
    struct object_recording request = {.recording = &run->recording,
                                       .probes = probes,
                                       .extras = table_arguments_of(run),
                                       .stack = run->settings.stack,
                                       .period = run->view.options.period};

    if (is_profile_format(run->view.options.format) && request.stack.mode == STACK_UNSET)
        request.stack.mode = STACK_DWARF;
    return request;
}

int object_command_run(struct object_command *own, const struct command *command, int count,
                       char **words)
{
    g_autoptr(GString) where = g_string_new(NULL);
    g_autoptr(GPtrArray) shown = g_ptr_array_new_with_free_func(argument_free);

    own->where = where;
    own->shown = shown;

    return recording_command_run(&own->run, command, count, words);
}
