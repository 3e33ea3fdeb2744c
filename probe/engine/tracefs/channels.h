/*
 * A channel is one kernel event. Closing an event is slow and closing a site is not, so sites whose
 * slots have the same names and types share a channel.
 */
#pragma once

#include "engine/tracefs_engine.h"
#include "fetch_layouts.h"

/* What is known of a site besides its definition. */
struct channel_site {
    GArray *groups;   /* unsigned: those that it serves; it holds a reference */
    struct load hit;  /* what each hit costs; zero if another engine counts that */
    uint64_t counted; /* of the hits in the kernel's profile */
};

struct channel {
    struct sampled_event sampled; /* whose owner is the channel */
    enum probe_kind kind;
    bool is_return;
    char *kernel_condition; /* for the kernel to drop hits by; or NULL */
    char *file;             /* that its uprobes are in, or NULL */
    char *name;             /* without its group */
    const struct event_format *format;
    uint64_t earlier_misses;
    GArray *sites;      /* struct channel_site: for each definition, or one for an existing event */
    uint64_t delivered; /* hits since the last reading; atomic */
    bool is_withdrawn;
    bool is_file_written; /* so that it must stay off; atomic */

    const void *owner; /* of all its hits; NULL if each site has its own */

    const struct existing_event *existing;
    /* Or else: */
    GPtrArray *definitions; /* "ADDRESS ARGUMENTS" */
    unsigned defined_count;
    struct event_format *own_format;
};

struct guarded_link {
    const char *file;
    struct shared_link *link;
};

struct channels {
    const struct tracefs *tracefs;
    GPtrArray *all;           /* struct channel, which it owns */
    GPtrArray *layouts;       /* struct layout, likewise, by their sites' numbers */
    GHashTable *open;         /* the channels that take more sites, by a key */
    GHashTable *user_returns; /* the addresses, as text, of the uprobes on returns */
    GArray *links;            /* struct guarded_link */

    /* Of the probes that this run defines: */
    unsigned site_count, kprobe_count, defined_count;
    unsigned open_returns; /* the calls that each return probe in the kernel can follow at once */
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

/* It takes the layout, whose site's number must be the count of those before it. */
void channels_add_site(struct channels *channels, const struct probe_address *address,
                       struct layout *layout, const struct watch *watch);
void channels_add_event(struct channels *channels, const struct existing_event *event,
                        const struct watch *watch);
void channels_add_hooks(struct channels *channels, const struct hooks *hooks);
void channels_add_fprobes(struct channels *channels, const struct fprobes *fprobes);

/* Defines the probes, and makes each channel ready to be sampled. */
bool channels_define(struct channels *channels, const struct attachment *attachment,
                     GError **error);
/* Defines what is left of a withdrawn channel's sites anew, under another name. */
bool channel_redefine(struct channels *channels, struct channel *channel,
                      const struct attachment *attachment, GError **error);
/* The hits that the kernel has missed since then. */
uint64_t channels_misses(const struct channels *channels);
