#include "engine/tracepoint_catalog.h"

#include "engine/event_fields.h"

struct tracefs_catalog {
    struct tracepoint_catalog catalog;
    const struct tracefs *tracefs;
    struct existing_events *events;
};

static GPtrArray *matching(const struct tracepoint_catalog *catalog, const char *glob)
{
    const struct tracefs_catalog *own = (const struct tracefs_catalog *)catalog;
    GPtrArray *names = events_matching(own->tracefs, glob);

    for (unsigned i = names->len; i-- > 0;) {
        if (existing_event_is_probe(own->events, names->pdata[i]))
            g_ptr_array_remove_index(names, i);
    }
    return names;
}

static GArray *fields_of(const struct tracepoint_catalog *catalog, const char *name,
                         struct arena *trees, GError **error)
{
    const struct tracefs_catalog *own = (const struct tracefs_catalog *)catalog;
    const struct existing_event *event = existing_event_named(own->events, name, error);
    if (!event)
        return NULL;
    GArray *variables = arena_array(trees, sizeof(struct tracepoint_variable));

    FOR_EACH (struct format_field, field, event->format->fields) {
        struct tracepoint_variable variable = {.name = g_intern_string(field->name),
                                               .value = value_of_field(trees, field),
                                               .meaning = meaning_of_field(field),
                                               .is_string = field->points_to_text &&
                                                            field->is_printed_as_text,
                                               .declaration = g_intern_string(field->type)};
        if (!field->is_hidden_from_programs)
            g_array_append_val(variables, variable);
    }
    return variables;
}

struct tracepoint_catalog *tracepoint_catalog_new(struct arena *arena,
                                                  const struct tracefs *tracefs,
                                                  struct existing_events *events)
{
    struct tracefs_catalog own = {.catalog = {.matching = matching, .fields = fields_of},
                                  .tracefs = tracefs,
                                  .events = events};
    return arena_copy(arena, &own, sizeof(own));
}

const struct tracepoint_catalog *tracepoint_catalog_open(struct arena *arena, GError **error)
{
    g_autoptr(GError) cause = NULL;
    struct tracefs *tracefs = tracefs_open(&cause);
    if (!tracefs && geteuid() != 0)
        return FAIL_NULL(error, ERROR_FAILED, "Only tracefs lists tracepoints, and it needs root.");
    if (!tracefs) {
        error_pass(error, &cause);
        return NULL;
    }
    ADOPT(arena, tracefs, tracefs_close);
    return tracepoint_catalog_new(arena, tracefs,
                                  ADOPT(arena, existing_events_new(tracefs), existing_events_free));
}
