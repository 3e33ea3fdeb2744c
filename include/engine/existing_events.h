/* Events that already exist in the kernel: tracepoints, and probes that were added earlier. */
#pragma once

#include "tracefs/event_format.h"

struct existing_event {
    char *name; /* "GROUP:NAME" */
    struct event_format *format;
    GPtrArray *field_names; /* const char * */
    GPtrArray *probes;      /* struct listed_probe, one for each site. A tracepoint has none. */
    /* The function that a probe is named after; NULL for a tracepoint. */
    char *function;
    bool is_uprobe, is_kprobe, is_return;
    bool has_symbols; /* Some field is shown as a kernel symbol. */
};

/* A cache that owns the events that it finds. */
typedef struct existing_events ExistingEvents;

struct existing_events *existing_events_new(const struct tracefs *tracefs);
void existing_events_free(struct existing_events *events);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ExistingEvents, existing_events_free)

/* `name` is "GROUP:NAME", here and below. */
bool existing_event_is_probe(struct existing_events *events, const char *name);
const struct existing_event *existing_event_named(struct existing_events *events, const char *name,
                                                  GError **error);
/*
 * Returns each struct existing_event that matches a glob. If none does, the error suggests similar
 * names.
 */
GPtrArray *existing_events_matching(struct existing_events *events, const char *glob,
                                    GError **error);
/*
 * Whether the text names an event, as "group:name" does. "function:12" and "ns::function" are
 * specs.
 */
bool existing_events_are_meant(const struct existing_events *events, const char *text);
