/* Probe definitions: the lines of kprobe_events and uprobe_events. */
#pragma once

#include "tracefs/undo.h"

/* Kprobes, uprobes and fprobes. Only a recording creates fprobes, and they are not listed. */
enum probe_kind { PROBE_KERNEL, PROBE_USER, PROBE_FUNCTIONS };

/* The number of calls in progress that one fprobe on returns can track. */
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

/* Appends a struct listed_probe for each valid line to an array from listed_probes_new(). */
void listed_probes_parse(enum probe_kind kind, const char *text, GPtrArray *sites);
GPtrArray *listed_probes_new(void);
/* Returns all kprobes and uprobes, whoever created them. The array owns its elements. */
GPtrArray *listed_probes_read(const struct tracefs *tracefs, GError **error);

/*
 * Returns whether the probe is a uprobe whose path still leads to a file. A relative or /proc/self
 * path was valid only in the process that wrote it.
 */
bool listed_probe_is_in_known_file(const struct listed_probe *probe);

/*
 * Returns a descriptor that keeps other cprobe processes from adding and deleting probes until it
 * is closed.
 */
int probes_lock(const struct tracefs *tracefs);
bool probes_supported(const struct tracefs *tracefs, enum probe_kind kind, GError **error);
bool fprobes_supported(const struct tracefs *tracefs);
bool event_exists(const struct tracefs *tracefs, const char *group, const char *name);

/* Journals how to remove an event. Call it before the first probe_define() for that event. */
bool probe_note_event(struct undo *undo, enum probe_kind kind, const char *group, const char *name,
                      GError **error);
/* Adds one site. If the kernel refuses it, the error includes the kernel's reason. */
bool probe_define(const struct tracefs *tracefs, enum probe_kind kind, const char *definition,
                  GError **error);
/*
 * Removes an event with all its sites (struct listed_probe). An event that is in use is left
 * intact.
 */
bool probe_delete(const struct tracefs *tracefs, const GPtrArray *sites, GError **error);
/*
 * Returns the hit counts so far. The table maps an event's name to a GArray of uint64_t, with one
 * count for each site in order of definition. Events with the same name in two groups share an
 * array.
 */
GHashTable *probe_hits_read(const struct tracefs *tracefs, enum probe_kind kind);
/*
 * Returns how often the kprobes of the matching events were hit, but their handlers could not run.
 */
uint64_t probe_misses(const struct tracefs *tracefs, const char *glob);
