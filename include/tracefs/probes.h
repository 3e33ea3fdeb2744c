/* Probe definitions: the lines of kprobe_events and uprobe_events. */
#pragma once

#include "tracefs/undo.h"

/* Kprobes, uprobes and fprobes. Only a recording makes the last, and they are not listed. */
enum probe_kind { PROBE_KERNEL, PROBE_USER, PROBE_FUNCTIONS };

/* The most calls that one fprobe on returns can follow at once. */
enum { FPROBE_OPEN_CALLS = 4096 };

enum { MOST_FETCH_BYTES = 63, MOST_FETCHES = 128, MOST_DEFINITION_BYTES = 4093 };
/* The kernel takes milliseconds to arm or remove each kprobe, and no signal interrupts that. */
enum { MOST_QUICK_KPROBES = 32 };

/* One site, as the kernel lists it. */
struct listed_probe {
    enum probe_kind kind;
    bool is_return;
    char *line;
    char *group, *name;
    char *address_text; /* "symbol+offset", or "path:offset" */
    char *module;       /* or NULL */
    char *base; /* a symbol or a path; NULL for a raw kernel address, which is listed hashed */
    uint64_t offset;
    GPtrArray *argument_names; /* char * */
};

/* Appends to an array from listed_probes_new() a struct listed_probe for each line that makes
 * sense. */
void listed_probes_parse(enum probe_kind kind, const char *text, GPtrArray *sites);
GPtrArray *listed_probes_new(void);
/* Everyone's probes, in such an array, which owns them. */
GPtrArray *listed_probes_read(const struct tracefs *tracefs, GError **error);

/* Whether it is a uprobe whose path still leads to a file. A path that was relative, or went
 * through a descriptor, meant something only to its writer. */
bool listed_probe_is_in_known_file(const struct listed_probe *probe);

/* Keeps other cprobe processes from adding and deleting until the descriptor is closed. */
int probes_lock(const struct tracefs *tracefs);
bool probes_supported(const struct tracefs *tracefs, enum probe_kind kind, GError **error);
bool fprobes_supported(const struct tracefs *tracefs);
bool event_exists(const struct tracefs *tracefs, const char *group, const char *name);

/* Notes how to remove an event; call it before the first probe_define() for that event. */
bool probe_note_event(struct undo *undo, enum probe_kind kind, const char *group, const char *name,
                      GError **error);
/* Adds one site. A refusal comes with the kernel's own reason. */
bool probe_define(const struct tracefs *tracefs, enum probe_kind kind, const char *definition,
                  GError **error);
/* Removes the event with all its sites (struct listed_probe), or leaves it whole if it is in use.
 */
bool probe_delete(const struct tracefs *tracefs, const GPtrArray *sites, GError **error);
/*
 * The hits so far of each site of each event of that kind: by the event's name, a GArray of
 * uint64_t in the order of the sites' definitions. Events of one name in two groups run together.
 */
GHashTable *probe_hits_read(const struct tracefs *tracefs, enum probe_kind kind);
/* How often the kprobes of the events whose names match were hit but could not run. */
uint64_t probe_misses(const struct tracefs *tracefs, const char *glob);
