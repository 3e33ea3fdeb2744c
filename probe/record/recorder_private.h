/*
 * A channel is one kernel event, and a binding says how to read the records of one site in it.
 * Sites with the same layout share a channel, and each record begins with its binding's number.
 */
#pragma once

#include "condition.h"
#include "guards.h"
#include "record/recorder.h"
#include "symbolizer.h"
#include "tasks.h"

enum role {
    ROLE_EVENT,
    ROLE_PARAMETERS,     /* saves a function's parameters for its return */
    ROLE_RETURN_ADDRESS, /* saves what a return probe is about to replace */
    ROLE_SHARED_MEMORY,  /* tells that a new process has its parent's memory, as after vfork */
};

/* Slots are indexes into the channel's format. */
struct bound_field {
    struct field field;
    int slot;                  /* NO_SLOT if it is computed, or comes from the entry */
    const struct expr *recipe; /* over `inputs` */
    int inputs[MOST_INPUTS];
    unsigned input_count;
};

struct binding {
    enum role role;
    const char *name;
    const char *function; /* or NULL */
    struct subscription subscription;
    GArray *fields;        /* struct bound_field; NULL to show the format's own */
    struct guards *guards; /* NULL likewise */
    bool is_filtered;
    struct condition *condition; /* the filter, if cprobe can judge it; or NULL */
    const struct binding *entry; /* the ROLE_PARAMETERS binding of a return */
    bool has_frame;              /* its last field is the frame's address, and not shown */
    bool
        outlives_task; /* fires once a task's own perf events are gone, so it is taken everywhere */
    bool is_return, is_kprobe;
    unsigned number;
};

struct channel {
    struct sampled_event sampled;
    char *name, *filter;
    enum probe_kind kind;
    const char *file;       /* that its uprobes are in, or NULL */
    GPtrArray *definitions; /* "PLACE ARGUMENTS"; NULL for an existing event */
    bool is_return;
    struct binding *only; /* for an existing event */
    struct event_format *format;
    uint64_t earlier_misses;
};

struct recorder {
    const struct tracefs *tracefs;
    struct symbolizer *symbolizer;
    struct filter_plan *where;
    GPtrArray *warnings;
    GPtrArray *bindings, *channels;
    GHashTable *open_channels; /* by layout or event name */
    GPtrArray *probe_sites;    /* everyone's, read when first needed */
    GHashTable *return_places; /* of the uprobes on returns */
    GHashTable *unfiltered;    /* the names of events that --where does not fit */
    GStringChunk *strings;
    bool has_stacks, needs_slide, has_symbols;
    bool has_tried_chains, marks_broken_chains; /* see enum guard_method */
};

struct binding *recorder_new_binding(struct recorder *recorder, struct binding model);
struct channel *recorder_new_channel(struct recorder *recorder, const char *key,
                                     const struct binding *binding, enum probe_kind kind,
                                     const char *filter);
/* The path in a uprobe's "PATH:OFFSET", which lasts as long as the recorder. */
const char *recorder_file_of_place(struct recorder *recorder, const char *place);
void recorder_note_unfiltered(struct recorder *recorder, const char *name);
/* Watches the entry of a function that has a uprobe on its return, so that stacks can be mended. */
bool recorder_watch_return_address(struct recorder *recorder, const char *place, GError **error);

/* Defines the probes, and returns what to sample (struct sampled_event *). */
GPtrArray *channels_prepare(struct recorder *recorder, struct undo *undo, bool is_system_wide,
                            GError **error);
/* The hits that the kernel has missed since then. */
uint64_t channels_misses(const struct recorder *recorder);

struct decoder {
    struct symbolizer *symbolizer;
    uint64_t slide;     /* the running kernel's addresses less its vmlinux's */
    GPtrArray *scratch; /* owns array elements and names until the event is done with */
};

/* Fills `data` with one datum for each of the binding's fields. */
void decode_fields(const struct decoder *decoder, const struct binding *binding,
                   const struct event_format *format, struct raw_record record, GArray *data);
