/* The engine that writes captures in the kernel's fetch language, and the probes that outlast a
 * run. */
#pragma once

#include "engine/engine.h"

struct tracefs_engine_options {
    const struct tracefs *tracefs; /* NULL to plan for a kernel that has every feature */
    bool is_recording;             /* so that cprobe can finish what the kernel cannot compute */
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

/* Whether the kernel has probes for this kind of binary. */
bool probes_are_supported_in(const struct tracefs *tracefs, enum binary_kind kind, GError **error);
/* Settles the names of the struct event_sets, and defines every site or none. Stop signals are held
 * back from then on. */
bool event_sets_add(const struct engine *engine, GPtrArray *sets, enum name_clash clash,
                    GError **error);
