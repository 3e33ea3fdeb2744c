/* Prints the hits of `trace`, `watch` and `follow`, and the spans of `span`, one by one. */
#include "view_context.h"

#include "base/units.h"
#include "durations.h"
#include "object_text.h"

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

/* A span is named as in "submit -> complete 1.250 ms", or "submit open for 2.000 s". */
static void append_span_name(GString *line, const struct event_site *site,
                             const struct datum *duration)
{
    g_autoptr(GString) length = g_string_new(NULL);

    append_coloured(line, COLOUR_NAME, site->opened_by);
    if (site->closed_by)
        append_coloured(g_string_append(line, " -> "), COLOUR_NAME, site->closed_by);
    g_string_append(line, site->closed_by ? " " : " open for ");
    if (datum_is_integer(duration))
        append_duration(length, duration->number);
    g_string_replace(length, "  ", " ", 0);
    g_string_append(line, length->len ? g_strchug(length->str) : "?");
}

static void append_origin(GString *line, const struct origin *origin)
{
    enum { MICROSECONDS_PER_SECOND = 1000000 };
    uint64_t microseconds = origin->time / NANOSECONDS_PER_MICROSECOND;

    append_blanks(line, COMM_WIDTH - MIN(strlen(origin->comm), COMM_WIDTH));
    append_safe(line, origin->comm);
    append_decimal(g_string_append_c(line, ' '), (unsigned)origin->tid, 5, ' ');
    if (origin->cpu == UNKNOWN_CPU)
        g_string_append(line, " [  ?");
    else
        append_decimal(g_string_append(line, " ["), origin->cpu, 3, '0');
    append_decimal(g_string_append(line, "] "), microseconds / MICROSECONDS_PER_SECOND, 5, ' ');
    append_decimal(g_string_append_c(line, '.'), microseconds % MICROSECONDS_PER_SECOND, 6, '0');
    g_string_append(line, ": ");
}

static void finish_line(GString *line, const struct stack *stack)
{
    g_string_append_c(line, '\n');
    if (stack) {
        append_stack(line, stack);
        g_string_append_c(line, '\n');
    }
    print_built(line);
}

/* `duration` is NULL unless the event is a span. */
static void print_text(GString *line, const struct event *event, const struct datum *duration)
{
    append_origin(line, &event->origin);
    if (duration)
        append_span_name(line, event->site, duration);
    else
        append_coloured(line, COLOUR_NAME, event->site->name);
    g_string_append(line, event->field_count ? ": " : ":");
    append_event_fields(line, event);
    if (event->site->file) {
        append_safe(g_string_append(line, " at "), event->site->file);
        append_decimal(g_string_append_c(line, ':'), event->site->line, 0, 0);
    }
    finish_line(line, event->stack);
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

static void print_json_event(const struct event *event, const struct datum *duration)
{
    json_object *object = json_event_head(&event->origin, event->site->name);

    if (duration) {
        json_put(object, "from", json_text(event->site->opened_by));
        if (event->site->closed_by)
            json_put(object, "to", json_text(event->site->closed_by));
        json_put(object, "duration", json_datum(duration));
    }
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

/* A span's own fields end with its duration, which is shown beside its name instead. */
static void print_span(const struct view_context *context, const struct event *span)
{
    struct event shown = *span;
    GArray *fields = g_array_set_size(context->fields, 0);
    struct datum duration = {.kind = DATUM_NULL};

    for (const struct datum *field = span->fields; field < span->fields + span->field_count;
         field++) {
        if (strcmp(field->name, SPAN_DURATION_FIELD) == 0)
            duration = *field;
        else if (event_field(span, field->name) == field)
            g_array_append_vals(fields, field, 1);
    }
    shown.fields = (const void *)fields->data;
    shown.field_count = fields->len;
    /* Only a damaged recording has a change to a field that is not shown. */
    for (unsigned i = 0; i < span->change_count; i++)
        shown.change_count = span->changes[i].field < shown.field_count ? shown.change_count : 0;
    if (context->options->format == FORMAT_JSON)
        print_json_event(&shown, &duration);
    else
        print_text(context->line, &shown, &duration);
}

static void print_object(const struct view_context *context, const struct event *hit)
{
    unsigned own = hit->site->role == SITE_WATCH ? WATCH_HIT_FIELDS : FOLLOW_HIT_FIELDS;
    struct event rest = *hit;

    rest.fields += own;
    rest.field_count -= own;
    if (context->options->format == FORMAT_JSON) {
        json_object *object = json_event_head(&hit->origin, hit->site->name);

        json_put_object(object, hit, &rest);
        if (hit->stack)
            json_put(object, "stack", json_stack(hit->stack));
        return print_json(object);
    }
    append_origin(context->line, &hit->origin);
    append_object(context->line, hit, &rest);
    finish_line(context->line, hit->stack);
}

void print_hit(const struct view_context *context, const struct event *hit)
{
    struct event shown = *hit;

    if (hit->site->opened_by)
        return print_span(context, hit);
    if (!hit->change_count)
        shown.fields = event_distinct_fields(hit, context->fields, &shown.field_count);
    if (hit->site->role == SITE_WATCH || hit->site->role == SITE_FOLLOW)
        print_object(context, &shown);
    else if (context->options->format == FORMAT_JSON)
        print_json_event(&shown, NULL);
    else
        print_text(context->line, &shown, NULL);
}

static bool take_event(void *state, const struct event *event)
{
    const struct view_context *context = state;
    enum format format = context->options->format;

    if (event->kind == EVENT_HIT)
        print_hit(context, event);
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
