#include "engine/existing_events.h"

#include "resolve/nearest.h"
#include "tracefs/probes.h"

struct existing_events {
    const struct tracefs *tracefs;
    GHashTable *by_name;
    GPtrArray *probes; /* All the probes in tracefs. They are read when first needed. */
};

static void free_event(void *data)
{
    struct existing_event *event = data;
    g_ptr_array_unref(event->field_names);
    g_ptr_array_unref(event->probes);
    event_format_free(event->format);
    g_free(event->function);
    g_free(event->name);
    g_free(event);
}

struct existing_events *existing_events_new(const struct tracefs *tracefs)
{
    struct existing_events *events = g_new0(struct existing_events, 1);
    events->tracefs = tracefs;
    events->by_name = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_event);
    return events;
}

void existing_events_free(struct existing_events *events)
{
    if (!events)
        return;
    g_hash_table_unref(events->by_name);
    g_clear_pointer(&events->probes, g_ptr_array_unref);
    g_free(events);
}

static const GPtrArray *all_probes(struct existing_events *events)
{
    if (!events->probes)
        events->probes = listed_probes_read(events->tracefs, NULL) ?: listed_probes_new();
    return events->probes;
}

bool existing_event_is_probe(struct existing_events *events, const char *name)
{
    const GPtrArray *probes = all_probes(events);
    FOR_EACH_POINTER (const struct listed_probe, probe, probes) {
        g_autofree char *own = g_strconcat(probe->group, ":", probe->name, NULL);
        if (strcmp(own, name) == 0)
            return true;
    }
    return false;
}

static void add_probes(struct existing_events *events, const char *group, const char *name,
                       struct existing_event *event)
{
    const GPtrArray *probes = all_probes(events);
    FOR_EACH_POINTER (struct listed_probe, probe, probes) {
        if (strcmp(probe->group, group) == 0 && strcmp(probe->name, name) == 0)
            g_ptr_array_add(event->probes, probe);
    }
    if (!event->probes->len)
        return;
    const struct listed_probe *first = event->probes->pdata[0];
    size_t suffix = g_str_has_suffix(name, "__return") ? strlen("__return") : 0;
    event->function = g_strndup(name, strlen(name) - suffix);
    event->is_uprobe = first->kind == PROBE_USER;
    event->is_kprobe = first->kind == PROBE_KERNEL;
    event->is_return = first->is_return;
}

const struct existing_event *existing_event_named(struct existing_events *events, const char *name,
                                                  GError **error)
{
    struct existing_event *event = g_hash_table_lookup(events->by_name, name);
    if (event)
        return event;
    g_auto(GStrv) parts = g_strsplit(name, ":", 2);
    struct event_format *format = event_format_read(events->tracefs, parts[0], parts[1], error);
    if (!format)
        return NULL;

    event = g_new(struct existing_event, 1);
    *event = (struct existing_event){.name = g_strdup(name),
                                     .format = format,
                                     .field_names = g_ptr_array_new(),
                                     .probes = g_ptr_array_new()};
    FOR_EACH (struct format_field, field, format->fields) {
        g_ptr_array_add(event->field_names, field->name);
        event->has_symbols |= field->is_symbol || field->printed_as == PRINTED_AS_SYMBOL;
    }
    add_probes(events, parts[0], parts[1], event);
    g_hash_table_insert(events->by_name, event->name, event);
    return event;
}

static bool fail_no_match(const struct tracefs *tracefs, const char *glob, GError **error)
{
    g_autoptr(GPtrArray) all = events_matching(tracefs, "*");
    struct nearest nearest = nearest_to(glob);
    FOR_EACH_POINTER (const char, name, all)
        nearest_consider(&nearest, strchr(glob, ':') ? name : strchr(name, ':') + 1);
    g_autofree char *question = nearest_question(&nearest);
    return FAIL_WITH_HINT(error, ERROR_NOT_FOUND, question, "No event matches '%s'.", glob);
}

GPtrArray *existing_events_matching(struct existing_events *events, const char *glob,
                                    GError **error)
{
    if (!events)
        return FAIL_NULL(error, ERROR_FAILED,
                         "'%s' is an event of the kernel's, and that needs root.", glob);
    g_autoptr(GPtrArray) names = events_matching(events->tracefs, glob);
    g_autoptr(GPtrArray) found = g_ptr_array_new();

    if (!names->len) {
        fail_no_match(events->tracefs, glob, error);
        return NULL;
    }
    FOR_EACH_POINTER (const char, name, names) {
        const struct existing_event *event = existing_event_named(events, name, error);
        if (!event)
            return NULL;
        g_ptr_array_add(found, (void *)event);
    }
    return g_steal_pointer(&found);
}

bool existing_events_are_meant(const struct existing_events *events, const char *text)
{
    if (!g_regex_match_simple("^[\\w-]+:[A-Za-z_*?][\\w*?]*$", text, G_REGEX_RAW, 0))
        return false;
    /* An SDT marker is written the same way. */
    g_autoptr(GPtrArray) names = events ? events_matching(events->tracefs, text) : NULL;
    return (names && names->len) || !g_str_has_prefix(text, "sdt_");
}
