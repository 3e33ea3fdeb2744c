/* Events that the kernel has already: tracepoints, and probes that were added. */
#pragma once

#include "tracefs/event_format.h"

struct existing_event {
    char *name; /* "GROUP:NAME" */
    struct event_format *format;
    GPtrArray *field_names; /* const char * */
    GPtrArray *probes;      /* struct listed_probe, one for each site; none for a tracepoint */
    char *function;         /* that a probe is named after; NULL for a tracepoint */
    bool is_uprobe, is_kprobe, is_return;
    bool has_symbols; /* some field is shown as the kernel's symbol for it */
};

/* It owns the events that it finds. */
typedef struct existing_events ExistingEvents;

struct existing_events *existing_events_new(const struct tracefs *tracefs);
void existing_events_free(struct existing_events *events);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ExistingEvents, existing_events_free)

/* `name` is "GROUP:NAME". */
const struct existing_event *existing_event_named(struct existing_events *events, const char *name,
                                                  GError **error);
/* The struct existing_events that match a glob. None is an error that suggests some. */
GPtrArray *existing_events_matching(struct existing_events *events, const char *glob,
                                    GError **error);
/* "group:name" is an event, where "function:12" and "ns::function" are specs. */
bool existing_events_are_meant(const struct existing_events *events, const char *text);
