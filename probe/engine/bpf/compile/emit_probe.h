/*
 * A probe is the work that the kernel does at one address, for a site or for the entry of the
 * site's call. This compiles one probe.
 */
#pragma once

#include "emitter.h"

/* A kernel function whose probes are fentry and fexit programs. */
struct fentry_function {
    uint32_t id; /* in the kernel's BTF */
    const struct prototype *prototype;
};

struct probe {
    /* NULL for an existing event, whose record is the first shape unless the probe is tallied. */
    const struct target *target;
    /* At most one of these two is set: the perf event, or the interned name, to attach to. */
    const struct existing_event *tracepoint;
    const char *raw_tracepoint;
    enum sampler_kind sampler; /* If this is set it has neither, and attaches to perf events. */
    /* The event whose fields are saved for a raw tracepoint's probe; or NULL. */
    const struct existing_event *saved_event;
    uint64_t address;
    struct sdt_marker marker;
    bool is_return;
    /* The probe only saves the entry's stage in a span, for other probes to use. */
    bool is_save;
    bool ends_call;
    bool
        has_raw_fetch; /* A capture is in the kernel's own syntax, and may want a whole register. */
    bool is_tested_by_entry; /* The condition needs a value that is saved at the entry. */
    /* It is attached by a multi-uprobe or multi-kprobe link, and so is in every process. */
    bool is_linked;
    /* That link is a kprobe session, whose program runs at both a call's entry and its return. */
    bool is_in_session;
    const struct fentry_function *fentry; /* or NULL. The probes of a function share it. */
    /* An edge of --inside is at this address. The probes there share a program, to run in order. */
    bool is_at_edge;
    struct watch watch;
    struct load trap;
    const struct record_layout *layout;
    /* For a function set: struct capture, each a register or the cookie. */
    const GArray *captures;
    struct entry_link link;
    unsigned span_kind;
    /* The entry counts the calls that are nested too deeply for a uretprobe. */
    bool counts_depth;
    /* For an opening site: the index of the shape of its first carried value, and $function. */
    unsigned first_carried;
    const char *function;
    /* For a closing site: its condition before lowering, which cprobe applies to open spans. */
    const struct expr *span_condition;

    /* The remaining members are for system calls. See emit_retries.h. */
    const struct tracepoint *system_call;
    enum call_phase phase;
    bool has_retry, is_retry;
    uint64_t entry_address; /* The address of the probe on sys_enter. */
    unsigned retry_kind; /* The kind of span in which a site's record waits for its retry; or 0. */
};

/* Returns whether the probe's program finds it by the number of the current system call. */
static inline bool probe_has_call_number(const struct probe *probe)
{
    return probe->system_call && probe->phase != PHASE_EXEC;
}

/* Returns whether the probe is at an address in its target's code. */
static inline bool probe_is_in_code(const struct probe *probe)
{
    return !probe->tracepoint && !probe->raw_tracepoint && !probe->system_call && !probe->sampler;
}

static inline bool probe_is_user(const struct probe *probe)
{
    return probe->target && target_is_program(probe->target);
}

/* Only such a probe can do without a kprobe. A stack would start elsewhere, for example. */
static inline bool probe_is_plain_kprobe(const struct probe *probe)
{
    const struct watch *watch = &probe->watch;

    return probe_is_in_code(probe) && !probe_is_user(probe) && !probe->target->module &&
           !watch->functions && !watch->inside && !watch->edge && !watch->object && !watch->wait &&
           !stack_is_wanted(watch->stack_mode);
}

static inline bool probe_has_gate(const struct probe *probe)
{
    return probe->watch.functions && probe->watch.functions->gate != GATE_NONE;
}

static inline bool probe_follows_object(const struct probe *probe)
{
    return !probe->is_save && probe->watch.object && !probe->watch.object->watched;
}

static inline bool probe_marks_outside(const struct probe *probe)
{
    return probe->watch.inside && probe->watch.marks_outside;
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
 * preempted. A raw tracepoint's program can be interrupted by any other.
 */
static inline bool probe_may_be_preempted(const struct probe *probe)
{
    return probe_is_user(probe) || probe->raw_tracepoint || probe->system_call ||
           (probe->tracepoint && g_str_has_prefix(probe->tracepoint->name, "syscalls:"));
}

/*
 * Emits the probe as the `index`th at its address. The code falls through to whatever follows it.
 */
void emit_probe(struct emitter *emitter, const struct probe *probe, unsigned index);
/* An fexit program or a session has no stack pointer by which to find its call's entry. */
void probe_key_calls_by_context(struct probe *probe);
/* Returns a bit for each register that the probe would still read after that. */
uint64_t probe_registers_besides_frame(struct host *host, struct probe probe);
