/* The engine that writes captures in the kernel's fetch language, and the probes that outlast a
 * run. */
#pragma once

#include "engine/engine.h"
#include "kernel/bpf_links.h"

struct tracefs_engine_options {
    const struct tracefs *tracefs; /* NULL to plan for a kernel that has every feature */
    bool is_recording;             /* so that cprobe can finish what the kernel cannot compute */
    const char *why_no_programs;   /* as in its capabilities */
    bool is_dry_run;               /* nothing is tried out on the kernel, and nothing added */
};

struct engine *tracefs_engine_new(const struct tracefs_engine_options *options);

/* The functions below take only an engine of this kind, and what it has planned. */

/* The line for kprobe_events or uprobe_events, for the caller to free. */
char *site_definition(const struct engine *engine, const struct probe_event *event,
                      const struct site *site);
/* The same in the words of a boot configuration: "PLACE[%return] ARGUMENTS". */
char *site_boot_definition(const struct engine *engine, const struct site *site);
/* Warns of what may go wrong when someone else writes these definitions to a kernel. */
void definitions_warn(const struct plan *plan, struct diagnostics *diagnostics);

/* Probes, or a tracepoint, that record nothing, and run another engine's program. */
struct hooks {
    const char *name; /* for messages */
    int program;
    const struct existing_event *tracepoint; /* or else: */
    bool is_user, is_return;
    const GPtrArray *addresses; /* char *, from site_address_text(), in one file */
    const GPtrArray *groups;    /* for each of those, or the tracepoint: a GArray of unsigned */
};

/* "SYMBOL+OFFSET" or "PATH:OFFSET", for the caller to free. */
char *site_address_text(const struct site *site);
void tracefs_engine_add_hooks(struct engine *engine, const struct hooks *hooks);

/* One event on the entries or the returns of all the kernel functions that match some globs. */
struct fprobes {
    const struct watch *watch;    /* only its name and its group count */
    const void *owner;            /* comes back with each hit */
    const GPtrArray *globs;       /* char *; no function may match two */
    const char *fetches, *filter; /* in the kernel's languages */
    bool is_return;
};

void tracefs_engine_add_fprobes(struct engine *engine, const struct fprobes *fprobes);
/* Another engine's uprobes, to be ended like its own if their file is written. Both must last. */
void tracefs_engine_guard_link(struct engine *engine, const char *path, struct shared_link *link);
/* For merging with that engine's hits: delivers up to a time, which has long passed. */
void tracefs_engine_drain_until(struct engine *engine, uint64_t time, const struct hit_sink *sink);
/* The same, but it is sure to look at its rings, so that they can wake their reader again. */
void tracefs_engine_catch_up(struct engine *engine, uint64_t time, const struct hit_sink *sink);
/* The fields of an existing event's record. They last until the next call or delivery. */
GArray *tracefs_engine_decode(struct engine *engine, const struct event_format *format,
                              struct bytes record);

/* Whether the kernel has probes for this kind of binary. */
bool probes_are_supported_in(const struct tracefs *tracefs, enum binary_kind kind, GError **error);
/* Settles the names of the struct event_sets, and defines every site or none. Stop signals are
 * deferred from then on. */
bool event_sets_add(const struct engine *engine, GPtrArray *sets, enum name_clash clash,
                    GError **error);
