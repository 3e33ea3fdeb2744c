#include "public_fields.h"

#include "stream/datum_json.h"

const char *public_name_of(const struct event *event)
{
    switch (event->kind) {
    case EVENT_HIT:
        return event->site->name;
    case EVENT_CALL:
        return "call";
    case EVENT_LINE:
        return "line";
    case EVENT_RETURN:
        return "return";
    case EVENT_STRETCH:
        return "time";
    case EVENT_LOST:
        return "lost";
    case EVENT_THROTTLED:
        return "throttled";
    default:
        return NULL;
    }
}

static void append_member(GString *json, const char *name, struct datum value)
{
    if (json->str[json->len - 1] != '{')
        g_string_append_c(json, ',');
    append_json_member(json, name, &value);
}

static void append_times(GString *json, const struct event *event)
{
    if (event->kind == EVENT_STRETCH)
        append_member(json, "$state", datum_of_text(NULL, task_state_name(event->state)));
    if (event->is_running)
        return;
    if (event->kind != EVENT_RETURN)
        append_member(json, "$duration", datum_of_unsigned(NULL, event->duration));
    if (event->is_timed)
        append_member(json, "$blocked", datum_of_unsigned(NULL, event->blocked));
    if (event->is_timed && event->kind == EVENT_RETURN)
        append_member(json, "$runnable", datum_of_unsigned(NULL, event->runnable));
    if (event->is_continued)
        g_string_append(json, ",\"$continued\":true");
}

/* What JSON output has beside the fields is inside them here, under names that no variable has. */
static void append_call_details(GString *json, const struct event *event)
{
    append_member(json, "$function", datum_of_text(NULL, event->site->function));
    append_member(json, "$depth", datum_of_unsigned(NULL, event->depth));
    if (event->kind == EVENT_LINE) {
        append_member(json, "$file", datum_of_text(NULL, event->site->file));
        append_member(json, "$line", datum_of_unsigned(NULL, event->site->line));
    }
    if (event->is_ambiguous)
        g_string_append(json, ",\"$ambiguous\":true");
    if (event->is_timed || event->kind == EVENT_STRETCH)
        append_times(json, event);
    if (event->kind != EVENT_RETURN)
        return;
    append_member(json, "$duration", datum_of_unsigned(NULL, event->duration));
    append_member(json, "$ending", datum_of_text(NULL, call_ending_name(event->ending)));
    if (event->result)
        append_member(json, "$retval", *event->result);
}

static void append_probes(GString *json, const GPtrArray *names)
{
    g_string_append(json, "\"probes\":[");
    for (unsigned i = 0; i < names->len; i++)
        append_json_string(g_string_append(json, i ? "," : ""), names->pdata[i],
                           strlen(names->pdata[i]));
    g_string_append_c(json, ']');
}

void append_public_fields(GString *json, const struct event *event, GArray *buffer)
{
    unsigned count;
    const struct datum *fields = event_distinct_fields(event, buffer, &count);
    json_object *labels = json_labels(fields, count);

    g_string_append_c(json, '{');
    for (unsigned i = 0; i < count; i++)
        append_member(json, fields[i].name, fields[i]);
    if (labels)
        append_json(g_string_append(json, ",\"$labels\":"), labels);
    json_object_put(labels);
    if (event->kind == EVENT_LOST)
        g_string_append_printf(json, "\"count\":%" PRIu64 ",\"cause\":\"overflow\"", event->count);
    else if (event->kind == EVENT_THROTTLED)
        append_probes(json, event->throttling->names);
    else if (event->kind != EVENT_HIT)
        append_call_details(json, event);
    else if (event->site->role == SITE_FOLLOW)
        append_member(json, "$function", datum_of_text(NULL, event->site->function));
    g_string_append_c(json, '}');
}
