/*
 * A channel is one kernel event, and a binding says how to read the records of one site in it.
 * Sites with the same layout share a channel, and each record begins with its binding's number.
 */
#pragma once

#include "record/recorder.h"
#include "symbolizer.h"
#include "tasks.h"

enum { NO_SLOT = -1 };

enum role {
    ROLE_EVENT,
    ROLE_PARAMETERS,     /* saves a function's parameters for its return */
    ROLE_RETURN_ADDRESS, /* saves what a return probe is about to replace */
};

/* Slots are indexes into the channel's format. */
struct bound_field {
    struct field field;
    int slot;                  /* NO_SLOT if it is computed, or comes from the entry */
    const struct expr *recipe; /* over `inputs` */
    int inputs[MOST_INPUTS];
    unsigned input_count;
    int guard;
};

struct binding {
    enum role role;
    const char *name;
    struct subscription subscription;
    GArray *fields;              /* struct bound_field; NULL to show the format's own */
    const struct binding *entry; /* the ROLE_PARAMETERS binding of a return */
    bool needs_entry; /* the filter is on the entry, so a return without one is dropped */
    bool has_frame;   /* its last field is the frame's address, and not shown */
    bool
        outlives_task; /* fires once a task's own perf events are gone, so it is taken everywhere */
    bool is_return, is_kprobe;
    unsigned number;
};

struct channel {
    struct sampled_event sampled;
    char *name, *filter;
    enum probe_kind kind;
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
    bool has_stacks, needs_slide;
};

struct binding *recorder_new_binding(struct recorder *recorder, struct binding model);
struct channel *recorder_new_channel(struct recorder *recorder, const char *key,
                                     const struct binding *binding, enum probe_kind kind,
                                     const char *filter);
void recorder_note_unfiltered(struct recorder *recorder, const char *name);
/* Watches the entry of a function that has a uprobe on its return, so that stacks can be mended. */
bool recorder_watch_return_address(struct recorder *recorder, const char *place, GError **error);

/* Fills `data` with one datum for each of the binding's fields; `spare` holds array elements. */
void decode_fields(const struct binding *binding, const struct event_format *format,
                   struct raw_record record, uint64_t slide, GArray *data, GPtrArray *spare);
