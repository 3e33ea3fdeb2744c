/*
 * A function set's hooks as tracefs's fprobe events, for where return links would not fit in
 * memory.
 *
 * A link's pool of open calls grows with its functions and with the possible CPUs. An fprobe event
 * takes a glob and has a pool of a fixed size, but it runs no BPF program. So perf delivers each
 * call and return of the recorded tasks, and call_gate.c does the gate's work in this process.
 */
#pragma once

#include "../compile/emit_probe.h"

struct fprobe_hooks;

/* Whether the struct probes' function set needs them, and can have them. */
bool fprobe_hooks_are_needed(const struct tracefs *tracefs, const GPtrArray *probes,
                             const struct attachment *attachment);
/* Takes that set's probes out of the array, and gives the tracefs engine events in their place. */
struct fprobe_hooks *fprobe_hooks_new(struct engine *tracefs_engine, GPtrArray *probes,
                                      const struct attachment *attachment, GError **error);
void fprobe_hooks_free(struct fprobe_hooks *hooks);

/* A sink for the tracefs engine, which gives `sink` the hits that the probes would have had. */
struct hit_sink fprobe_hooks_sink(struct fprobe_hooks *hooks, const struct hit_sink *sink);
