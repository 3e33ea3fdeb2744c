/*
 * Hooks a function set with tracefs's fprobe events, when multi-kprobe links on its returns would
 * not fit in memory.
 *
 * A link's pool of open calls grows with the number of functions and of possible CPUs. An fprobe
 * event takes a glob and has a pool of a fixed size, but cannot run a BPF program. So perf delivers
 * every entry and return in the recorded tasks, and call_gate.c applies the gate in this process.
 */
#pragma once

#include "../compile/emit_probe.h"

struct fprobe_fallback;

/* Whether the function set among the struct probes needs this fallback, and can use it. */
bool fprobe_fallback_is_needed(const struct tracefs *tracefs, const GPtrArray *probes,
                               const struct attachment *attachment);
/*
 * Removes that set's probes from the array, and adds fprobe events to the tracefs engine instead.
 */
struct fprobe_fallback *fprobe_fallback_new(struct engine *tracefs_engine, GPtrArray *probes,
                                            const struct attachment *attachment, GError **error);
void fprobe_fallback_free(struct fprobe_fallback *fallback);

/*
 * Returns a sink for the tracefs engine. It passes on to `sink` the hits that the removed probes
 * would have had.
 */
struct hit_sink fprobe_fallback_sink(struct fprobe_fallback *fallback, const struct hit_sink *sink);
