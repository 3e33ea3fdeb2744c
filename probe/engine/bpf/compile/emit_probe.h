/*
 * A probe is the work that the kernel does at one address, for a site or for the entry of the
 * site's call. This compiles one probe.
 */
#pragma once

#include "emitter.h"

struct probe {
    const struct target *target; /* NULL for a tracepoint */
    /* Its record is the probe's first shape, unless the probe is tallied. */
    const struct existing_event *tracepoint;
    uint64_t address;
    struct sdt_marker marker;
    bool is_return;
    /* The probe only saves the entry's stage in a span, for other probes to use. */
    bool is_save;
    bool ends_call;
    bool is_tested_by_entry; /* The condition needs a value that is saved at the entry. */
    /* The uprobe is attached by a multi-uprobe link, and so is in every process. */
    bool is_linked;
    struct watch watch;
    struct load trap;
    const struct record_layout *layout;
    /* For a function set: struct capture, each a register or the cookie. */
    const GArray *captures;
    struct entry_link link;
    unsigned span_kind;
    /* The entry counts the calls that are nested too deeply for a uretprobe. */
    bool counts_depth;
    /* For an opening site: the index of the shape of its first carried value. */
    unsigned first_carried;
    /* For a closing site: its condition before lowering, which cprobe applies to open spans. */
    const struct expr *span_condition;
};

static inline bool probe_is_user(const struct probe *probe)
{
    return probe->target && target_is_program(probe->target);
}

static inline bool probe_opens_spans(const struct probe *probe)
{
    return !probe->is_save && probe->watch.span && probe->watch.span->role == SPAN_OPENS;
}

static inline bool probe_closes_spans(const struct probe *probe)
{
    return !probe->is_save && probe->watch.span && probe->watch.span->role == SPAN_CLOSES;
}

/*
 * A uprobe's program can sleep. Newer kernels also let the programs on system call events be
 * preempted.
 */
static inline bool probe_may_be_preempted(const struct probe *probe)
{
    return probe_is_user(probe) ||
           (probe->tracepoint && g_str_has_prefix(probe->watch.name, "syscalls:"));
}

/*
 * Emits the probe as the `index`th at its address. The code falls through to whatever follows it.
 */
void emit_probe(struct emitter *emitter, const struct probe *probe, unsigned index);
