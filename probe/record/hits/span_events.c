#include "span_events.h"

#include "base/table.h"

struct span_events {
    struct event_stream *stream;
    unsigned table_count; /* the extras of a table, which end a closing hit's fields */
    struct table *sites;  /* struct span_site, by the names of the ends */
    GArray *fields, *changes;
};

struct span_site {
    struct row row;
    const struct event_site *site;
};

struct span_events *span_events_new(struct event_stream *stream, unsigned table_count)
{
    struct arena *arena = stream->arena;
    struct span_events spans = {
        .stream = stream,
        .table_count = table_count,
        .sites = ADOPT(arena, table_new(sizeof(struct span_site), NULL), table_free),
        .fields = arena_array(arena, sizeof(struct datum)),
        .changes = arena_array(arena, sizeof(struct value_change))};

    return arena_copy(arena, &spans, sizeof(spans));
}

/* `closing` is NULL for a span that never closed. Its names hide those of the opening end. */
static const struct event_site *new_site(const struct span_events *spans,
                                         const struct binding *opening,
                                         const struct binding *closing)
{
    g_autoptr(GArray) sources = ARRAY_OF(struct field_source);
    const struct event_site *labelled =
        closing && closing->place.label ? &closing->place : &opening->place;

    if (closing)
        g_array_append_vals(sources, closing->place.sources, closing->place.source_count);
    g_array_append_vals(sources, opening->place.sources, opening->place.source_count);
    return event_stream_add_site(
        spans->stream, (struct event_site){.role = closing ? SITE_SPAN : SITE_OPEN_SPAN,
                                           .name = closing ? SPAN_EVENT_NAME : OPEN_SPAN_EVENT_NAME,
                                           .opened_by = opening->name,
                                           .closed_by = closing ? closing->name : NULL,
                                           .sources = (const void *)sources->data,
                                           .source_count = sources->len,
                                           .labelled_field = labelled->labelled_field,
                                           .label = labelled->label,
                                           .extra_count = closing ? spans->table_count : 0});
}

static const struct event_site *site_of(const struct span_events *spans,
                                        const struct binding *opening,
                                        const struct binding *closing)
{
    const char *names[] = {opening->name, closing ? closing->name : NULL};
    struct span_site *known = table_row(spans->sites, bytes_at(names, sizeof(names)));

    known->site = known->site ?: new_site(spans, opening, closing);
    return known->site;
}

static unsigned own_field_count(const struct hit *opening)
{
    const struct binding *binding = opening->owner;
    return opening->field_count - binding->has_goroutine -
           binding->subscription.span->pairing->carried->values->len;
}

/* The two ends may give one number different types. */
static bool is_same_value(const struct datum *a, const struct datum *b)
{
    return datum_is_integer(a) && datum_is_integer(b) ? a->number == b->number : datum_equal(a, b);
}

/* A field that both ends have gets the closing value, and the other is kept if it differs. */
static void add_closing_field(const struct span_events *spans, const struct hit *opening,
                              const struct datum *field)
{
    for (unsigned i = 0; i < own_field_count(opening); i++) {
        struct value_change change = {.value = &opening->fields[i], .field = i, .is_earlier = true};

        if (strcmp(change.value->name, field->name) != 0)
            continue;
        g_array_index(spans->fields, struct datum, i) = *field;
        if (!is_same_value(change.value, field))
            g_array_append_val(spans->changes, change);
        return;
    }
    g_array_append_vals(spans->fields, field, 1);
}

static int compare_changes(const void *a, const void *b)
{
    return COMPARE(((const struct value_change *)a)->field,
                   ((const struct value_change *)b)->field);
}

static void start_with_opening(const struct span_events *spans, const struct hit *opening)
{
    g_array_append_vals(g_array_set_size(spans->fields, 0), opening->fields,
                        own_field_count(opening));
    g_array_set_size(spans->changes, 0);
}

static void add_duration(const struct span_events *spans, struct datum duration)
{
    duration.name = SPAN_DURATION_FIELD;
    g_array_append_val(spans->fields, duration);
}

static void give_fields(const struct span_events *spans, struct event *event)
{
    g_array_sort(spans->changes, compare_changes);
    event->fields = (const void *)spans->fields->data;
    event->field_count = spans->fields->len;
    event->changes = (const void *)spans->changes->data;
    event->change_count = spans->changes->len;
}

void span_events_join(struct span_events *spans, const struct hit *closing, struct event *event)
{
    const struct binding *binding = closing->owner;
    unsigned extra_count = binding->subscription.span->pairing->carried->closing_extras->len;
    const struct datum *extras = event->fields + event->field_count - extra_count;

    start_with_opening(spans, closing->opening);
    for (const struct datum *field = event->fields; field < extras; field++)
        add_closing_field(spans, closing->opening, field);
    add_duration(spans, extras[EXTRA_OF_DURATION]);
    g_array_append_vals(spans->fields, extras + extra_count - spans->table_count,
                        spans->table_count);
    give_fields(spans, event);
    event->site = site_of(spans, closing->opening->owner, binding);
}

void span_events_leave_open(struct span_events *spans, const struct hit *opening, uint64_t age,
                            struct event *event)
{
    start_with_opening(spans, opening);
    add_duration(spans, datum_of_unsigned(NULL, age));
    give_fields(spans, event);
    event->site = site_of(spans, opening->owner, NULL);
}
