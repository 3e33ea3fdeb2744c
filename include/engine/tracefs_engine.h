/*
 * The tracefs engine writes captures in the kernel's fetch-argument syntax. It also adds the probes
 * that persist after a run.
 */
#pragma once

#include "engine/engine.h"
#include "kernel/bpf_links.h"

struct tracefs_engine_options {
    /* With NULL, the engine can only plan, and assumes that the kernel has every feature. */
    const struct tracefs *tracefs;
    /* cprobe reads the events, and so can finish what the kernel cannot compute. */
    bool is_recording;
    const char *why_no_programs; /* See struct capabilities. */
    bool is_dry_run;             /* The engine neither tests the kernel nor adds anything. */
};

struct engine *tracefs_engine_new(const struct tracefs_engine_options *options);

/* The functions below accept only a tracefs engine, and plans that it made. */

/* Returns the line for kprobe_events or uprobe_events, for the caller to free. */
char *site_definition(const struct engine *engine, const struct probe_event *event,
                      const struct site *site);
/* Returns the definition in bootconfig syntax: "PLACE[%return] ARGUMENTS". */
char *site_boot_definition(const struct engine *engine, const struct site *site);
/* Warns of what may go wrong when someone else writes these definitions to a kernel. */
void definitions_warn(const struct plan *plan, struct diagnostics *diagnostics);

/* Probes, or a tracepoint, that record nothing and only run a program of the BPF engine. */
struct program_probes {
    const char *name; /* It is used in messages. */
    int program;
    const struct existing_event *tracepoint; /* If this is set, `addresses` is not used. */
    bool is_user, is_return;
    const GPtrArray *addresses; /* char *, from site_address_text(). All are in one file. */
    /* A GArray of unsigned for each address, or for the tracepoint. */
    const GPtrArray *groups;
};

/* Returns "SYMBOL+OFFSET" or "PATH:OFFSET", for the caller to free. */
char *site_address_text(const struct site *site);
void tracefs_engine_add_program(struct engine *engine, const struct program_probes *probes);

/* One event on the entries or the returns of all the kernel functions that match some globs. */
struct fprobes {
    const struct watch *watch;    /* Only its name and its group are used. */
    const void *owner;            /* It is passed back with each hit. */
    const GPtrArray *globs;       /* char *. No function may match two of them. */
    const char *fetches, *filter; /* Both are in the kernel's syntax. */
    bool is_return;
};

void tracefs_engine_add_fprobes(struct engine *engine, const struct fprobes *fprobes);
/*
 * Has a BPF link of uprobes closed if its file is opened for writing, as this engine's own uprobes
 * are. The path and the link must outlive the run.
 */
void tracefs_engine_lease_link(struct engine *engine, const char *path, struct shared_link *link);
/*
 * Delivers the hits up to a time, so that the BPF engine can merge them with its own. The time must
 * be well in the past.
 */
void tracefs_engine_drain_until(struct engine *engine, uint64_t time, const struct hit_sink *sink);
/* Does the same, but always polls the ring buffers, so that they can wake their reader again. */
void tracefs_engine_catch_up(struct engine *engine, uint64_t time, const struct hit_sink *sink);
/* Decodes an existing event's record. The fields are valid until the next call or delivery. */
GArray *tracefs_engine_decode(struct engine *engine, const struct event_format *format,
                              struct bytes record);

/* Whether the kernel has probes for this kind of binary. */
bool probes_are_supported_in(const struct tracefs *tracefs, enum binary_kind kind, GError **error);
/*
 * Makes the names of the struct event_sets unique, and defines either every site or none. Stop
 * signals are deferred from then on.
 */
bool event_sets_add(const struct engine *engine, GPtrArray *sets, enum name_clash clash,
                    GError **error);
