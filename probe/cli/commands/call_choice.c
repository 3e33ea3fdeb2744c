#include "call_choice.h"

#include "analyze/call_chooser.h"

enum { USUAL_HELD_BYTES = 256 << 20, FEWEST_HELD_BYTES = 256 << 10 };

const struct option_entry call_where_options[] = {
    {.name = "where",
     .id = CALL_WHERE,
     .value = "EXPR",
     .help = "show only the calls that meet this condition on parameters, $retval or $duration, "
             "with their callees"},
    {0},
};

bool call_choice_take_option(struct call_choice *choice, int id, const char *value, GError **error)
{
    if (id != CALL_WHERE)
        return true;
    choice->text = choice->text ?: g_string_new(NULL);
    return where_add(choice->text, value, error);
}

bool call_choice_begin(struct call_choice *choice, struct recording_command *run, GError **error)
{
    struct recording *recording = &run->recording;
    struct memory_request request = {.what = "queues of pending events",
                                     .unit_bytes = 1,
                                     .wanted = USUAL_HELD_BYTES,
                                     .least = FEWEST_HELD_BYTES};
    if (!choice->text)
        return true;

    /* The chooser applies --count, so that it counts whole calls. */
    struct call_chooser_options options = {
        .condition = choice->text->str,
        .most_calls = run->settings.count,
        .most_held_bytes = memory_budget_fit(recording_budget(recording), request, error),
        .next = recording_command_sink(run, 0)};

    if (options.most_held_bytes)
        choice->chooser = call_chooser_new(recording->stream, options, error);
    if (!choice->chooser)
        return false;
    choice->condition = condition_parse(choice->text->str);
    recording->sink = sink_new(recording->stream->arena, call_chooser_take, choice->chooser);
    return true;
}

void call_choice_finish(const struct call_choice *choice, struct recording_command *run)
{
    if (choice->chooser)
        call_chooser_finish(choice->chooser, run->recording.diagnostics);
}

void call_choice_clear(struct call_choice *choice)
{
    if (choice->text)
        g_string_free(choice->text, true);
    g_clear_pointer(&choice->condition, condition_free);
}
