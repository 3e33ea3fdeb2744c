/* A probe is what one site, or the entry of its call, has the kernel do at an address. */
#pragma once

#include "emitter.h"

struct probe {
    const struct target *target; /* NULL for a tracepoint */
    const struct existing_event
        *tracepoint; /* whose record is its first shape, unless it is tallied */
    uint64_t address;
    struct sdt_marker marker;
    bool is_return;
    bool is_save; /* it only fills the stage of the entry, for other probes to take */
    bool ends_call;
    bool is_tested_by_entry; /* its condition needs something that is saved there */
    bool is_linked;          /* a uprobe that is put in every process, by a link of very many */
    struct watch watch;
    struct load trap;
    const struct record_layout *layout;
    const GArray *captures; /* of a function set: struct capture, each a register or the cookie */
    struct entry_link link;
    unsigned span_kind;
    bool counts_depth; /* a save: its return may lie too deep for the kernel to follow */
};

static inline bool probe_is_user(const struct probe *probe)
{
    return probe->target && target_is_program(probe->target);
}

/* A uprobe's program may sleep. Newer kernels run those of system calls' events preemptibly too. */
static inline bool probe_may_be_preempted(const struct probe *probe)
{
    return probe_is_user(probe) ||
           (probe->tracepoint && g_str_has_prefix(probe->watch.name, "syscalls:"));
}

/* Its code, as the `index`th at its address, goes on to whatever follows it. */
void emit_probe(struct emitter *emitter, const struct probe *probe, unsigned index);
