/*
 * A channel is one kernel trace event. Removing an event is slow and removing a site is not, so
 * sites whose slots have the same names and types share a channel.
 */
#pragma once

#include "engine/tracefs_engine.h"
#include "fetch_layouts.h"

/* The accounting for one site. */
struct channel_site {
    /* unsigned: the groups that the site belongs to. This is a counted reference. */
    GArray *groups;
    struct load hit;  /* The cost of each hit; zero if the BPF engine counts it. */
    uint64_t counted; /* How many of the hits in the kernel's profile have been counted. */
};

struct channel {
    struct sampled_event sampled; /* Its owner is this channel. */
    enum probe_kind kind;
    bool is_return;
    char *kernel_condition; /* The kernel's filter; or NULL. */
    char *file;             /* The file that its uprobes are in; or NULL. */
    char *name;             /* The event's name, without its group. */
    const struct event_format *format;
    uint64_t earlier_misses;
    /* struct channel_site: one for each definition, or one for an existing event. */
    GArray *sites;
    uint64_t delivered; /* The hits since the last reading. It is accessed atomically. */
    bool is_withdrawn;
    /* The file was opened for writing, so the probes must stay off. It is accessed atomically. */
    bool is_file_written;

    const void *owner; /* The owner of all its hits; NULL if each site has its own. */

    const struct existing_event *existing;
    /* These are used if the event is not an existing one. */
    GPtrArray *definitions; /* "ADDRESS ARGUMENTS" */
    unsigned defined_count;
    struct event_format *own_format;
};

struct leased_link {
    const char *file;
    struct shared_link *link;
};

struct channels {
    const struct tracefs *tracefs;
    GPtrArray *all; /* struct channel, owned by the array. */
    /* struct layout, owned by the array and indexed by site number. */
    GPtrArray *layouts;
    GHashTable *open;         /* The channels that can take more sites, by channel_key(). */
    GHashTable *user_returns; /* The addresses of the uretprobes, as text. */
    GArray *links;            /* struct guarded_link */

    /* These describe the probes that this run defines. */
    unsigned site_count, kprobe_count, defined_count;
    unsigned open_returns; /* The maxactive of each kretprobe. */
    char *name_prefix;
    unsigned name_count;
};

struct channels *channels_new(const struct tracefs *tracefs);
void channels_free(struct channels *channels);

/* Where a probe goes, in tracefs's terms. */
struct probe_address {
    enum probe_kind kind;
    const char *text;
    bool is_return;
    struct load trap;
};

/* Takes ownership of the layout. Its site number must be the number of sites added before it. */
void channels_add_site(struct channels *channels, const struct probe_address *address,
                       struct layout *layout, const struct watch *watch);
void channels_add_event(struct channels *channels, const struct existing_event *event,
                        const struct watch *watch);
void channels_add_program(struct channels *channels, const struct program_probes *probes);
void channels_add_fprobes(struct channels *channels, const struct fprobes *fprobes);

/* Defines the probes, and makes each channel ready to be sampled. */
bool channels_define(struct channels *channels, const struct attachment *attachment,
                     GError **error);
/* Defines the remaining sites of a withdrawn channel again, under a new name. */
bool channel_redefine(struct channels *channels, struct channel *channel,
                      const struct attachment *attachment, GError **error);
/* Returns how many hits the kernel has missed since channels_define(). */
uint64_t channels_misses(const struct channels *channels);
