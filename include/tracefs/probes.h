/* Probe definitions: the lines of kprobe_events and uprobe_events. */
#pragma once

#include "tracefs/undo.h"

enum probe_kind { PROBE_KERNEL, PROBE_USER };

enum {
    MOST_EVENT_NAME = 63,
    MOST_ARGUMENT_NAME = 32,
    MOST_ARGUMENT_TEXT = 63,
    MOST_ARGUMENTS = 128,
    MOST_ARRAY_ELEMENTS = 64,
    MOST_DEFINITION = 4093,
};

/* One site, as the kernel lists it. */
struct probe_site {
    enum probe_kind kind;
    bool is_return;
    char *line;
    char *group, *name;
    char *place;
    char *module; /* or NULL */
    char *base;   /* a symbol or a path; NULL for a raw kernel address, which is listed hashed */
    uint64_t offset;
    GPtrArray *argument_names;
};

/* Appends a struct probe_site for each line that makes sense. */
void probe_sites_parse(enum probe_kind kind, const char *text, GPtrArray *sites);
GPtrArray *probe_sites_new(void);
/* Everyone's probes. */
GPtrArray *probe_sites_read(const struct tracefs *tracefs, GError **error);

/* Whether a symbol or module name can stand in a definition as it is. */
bool tracefs_can_name(const char *name);
/* Keeps other cprobe processes from adding and deleting until the descriptor is closed. */
int probes_lock(const struct tracefs *tracefs);
bool probes_supported(const struct tracefs *tracefs, enum probe_kind kind, GError **error);
bool event_exists(const struct tracefs *tracefs, const char *group, const char *name);

/* Notes how to remove an event; call it before the first probe_define() for that event. */
bool probe_note_event(struct undo *undo, enum probe_kind kind, const char *group, const char *name,
                      GError **error);
/* Adds one site. A refusal comes with the kernel's own reason. */
bool probe_define(const struct tracefs *tracefs, enum probe_kind kind, const char *definition,
                  GError **error);
/* Removes the event with all its sites, or leaves it whole if it is in use. */
bool probe_delete(const struct tracefs *tracefs, const GPtrArray *sites, GError **error);
/* How often the kprobes of an event were hit but could not run. */
uint64_t probe_misses(const struct tracefs *tracefs, const char *name);
