/* Prints the hits of `trace` one by one. */
#include "view_context.h"

#include "base/units.h"

enum { COMM_WIDTH = 10 };

/* Fields are written as in "size=0 -> 4096 kind=7". */
static void append_event_fields(GString *line, const struct event *event)
{
    const struct event_site *site = event->site;
    unsigned next_change = 0;

    for (unsigned i = 0; i < event->field_count; i++) {
        const struct datum *field = &event->fields[i];
        bool has_label = site->label && g_strcmp0(field->name, site->labelled_field) == 0;
        const struct value_change *change =
            next_change < event->change_count && event->changes[next_change].field == i
                ? &event->changes[next_change++]
                : NULL;

        append_safe(g_string_append(line, i ? " " : ""), has_label ? site->label : field->name);
        append_datum(g_string_append_c(line, '='),
                     change && change->is_earlier ? change->value : field);
        if (change)
            append_datum(g_string_append(line, " -> "), change->is_earlier ? field : change->value);
    }
}

static void print_text(GString *line, const struct event *event)
{
    enum { MICROSECONDS_PER_SECOND = 1000000 };
    const struct origin *origin = &event->origin;
    uint64_t microseconds = origin->time / NANOSECONDS_PER_MICROSECOND;

    append_blanks(line, COMM_WIDTH - MIN(strlen(origin->comm), COMM_WIDTH));
    append_safe(line, origin->comm);
    append_decimal(g_string_append_c(line, ' '), (unsigned)origin->tid, 5, ' ');
    append_decimal(g_string_append(line, " ["), origin->cpu, 3, '0');
    append_decimal(g_string_append(line, "] "), microseconds / MICROSECONDS_PER_SECOND, 5, ' ');
    append_decimal(g_string_append_c(line, '.'), microseconds % MICROSECONDS_PER_SECOND, 6, '0');
    append_coloured(g_string_append(line, ": "), COLOUR_NAME, event->site->name);
    g_string_append(line, event->field_count ? ": " : ":");
    append_event_fields(line, event);
    if (event->site->file) {
        append_safe(g_string_append(line, " at "), event->site->file);
        append_decimal(g_string_append_c(line, ':'), event->site->line, 0, 0);
    }
    g_string_append_c(line, '\n');
    if (event->stack) {
        append_stack(line, event->stack);
        g_string_append_c(line, '\n');
    }
    print_built(line);
}

static json_object *json_changes(const struct event *event)
{
    json_object *changed = json_object_new_object();

    for (unsigned i = 0; i < event->change_count; i++) {
        const struct value_change *change = &event->changes[i];
        const struct datum *field = &event->fields[change->field];
        g_autofree char *name = g_utf8_make_valid(field->name, -1);
        json_object *pair = json_object_new_array();

        json_object_array_add(pair, json_datum(change->is_earlier ? change->value : field));
        json_object_array_add(pair, json_datum(change->is_earlier ? field : change->value));
        json_object_object_add(changed, name, pair);
    }
    return changed;
}

static void print_json_event(const struct event *event)
{
    json_object *object = json_event_head(&event->origin, event->site->name);

    if (event->site->file) {
        json_put(object, "file", json_text(event->site->file));
        json_put(object, "line", json_object_new_int64(event->site->line));
    }
    json_put_fields(object, "fields", event->fields, event->field_count);
    if (event->change_count)
        json_put(object, "changed", json_changes(event));
    if (event->stack)
        json_put(object, "stack", json_stack(event->stack));
    print_json(object);
}

static bool take_event(void *state, const struct event *event)
{
    const struct view_context *context = state;
    enum format format = context->options->format;
    struct event hit = *event;

    if (!event->change_count)
        hit.fields = event_distinct_fields(event, context->fields, &hit.field_count);
    if (event->kind == EVENT_HIT && format == FORMAT_JSON)
        print_json_event(&hit);
    else if (event->kind == EVENT_HIT)
        print_text(context->line, &hit);
    else if (event->kind == EVENT_LOST)
        print_loss(format, "overflow", event->count);
    else if (event->kind == EVENT_END && format == FORMAT_JSON)
        print_json_loss("missed", event->outcome->missed);
    return true;
}

struct event_sink *event_view_new(const struct view_context *context)
{
    return sink_new(context->arena, take_event, (void *)context);
}
