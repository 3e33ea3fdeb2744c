#include "leak_text.h"

bool is_report_due(const struct view_context *context, const struct event *event)
{
    return event->kind == EVENT_END || (event->kind == EVENT_PERIOD && context->options->period);
}

struct leak_request leak_request_at(const struct view_context *context, const struct event *event)
{
    return (struct leak_request){.time = event->origin.time,
                                 .least_age = context->options->least_age,
                                 .sort = context->options->sort,
                                 .ends_period = context->options->period};
}

unsigned shown_count(const struct view_context *context, const GPtrArray *groups)
{
    return context->options->top ? MIN(context->options->top, groups->len) : groups->len;
}

void print_omitted_groups(const struct view_context *context, const GPtrArray *groups)
{
    unsigned omitted = groups->len - shown_count(context, groups);

    if (omitted)
        print_line("... and %u more", omitted);
}

void append_growth(const struct view_context *context, const struct growth *growth, amount change,
                   const char *unit)
{
    if (!context->options->period)
        return;
    g_autofree char *digits = spell_amount(change);

    g_string_append_printf(context->line, " (%s%s %s%s, grew in %u of the last %u period%s)",
                           change < 0 ? "" : "+", digits, unit, plural(ABS(change)),
                           growth->recent_growths, growth->recent_periods,
                           plural(growth->recent_periods));
}

void json_put_growth(json_object *object, const struct view_context *context,
                     const struct event *end, const struct growth *growth)
{
    if (!context->options->period)
        return;
    json_put(object, "time", json_object_new_uint64(end->origin.time));
    json_put(object, "periods", json_object_new_uint64(growth->recent_periods));
    json_put(object, "grew", json_object_new_uint64(growth->recent_growths));
}

uint64_t missing_events(const struct view_context *context)
{
    const struct recording_result *result = context->outcome;
    return result ? result->lost + result->lost_notes + result->missed : context->lost;
}

bool is_partial(const struct view_context *context)
{
    return context->outcome && (context->outcome->is_truncated || context->outcome->skipped);
}

static void print_remark(const struct view_context *context, const char *prefix, const char *text)
{
    if (context->options->format == FORMAT_TEXT)
        print_line("%s", text);
    else if (context->outcome)
        say("%s%s", prefix, text);
}

void print_doubt(const struct view_context *context, const char *reason, ...)
{
    g_autoptr(GString) text = g_string_new("This report is unsure: ");
    va_list values;

    va_start(values, reason);
    g_string_append_vprintf(text, reason, values);
    va_end(values);
    print_remark(context, "", text->str);
}

void print_partial_doubts(const struct view_context *context)
{
    if (context->outcome && context->outcome->skipped)
        print_doubt(context, "--last has left out the earlier events.");
    if (context->outcome && context->outcome->is_truncated)
        print_doubt(context, "the recording is incomplete, so it may list objects freed later.");
}

void print_young_objects(const struct view_context *context, uint64_t count)
{
    if (!count)
        return;
    g_autofree char *text = g_strdup_printf("--older-than leaves out %" PRIu64 " younger object%s.",
                                            count, plural(count));
    print_remark(context, "Note: ", text);
}

void say_ended_by_exec(const struct view_context *context, uint64_t count)
{
    if (count && context->outcome)
        say("Note: %" PRIu64 " object%s left out, because an exec replaced the process's memory.",
            count, count == 1 ? " is" : "s are");
}
