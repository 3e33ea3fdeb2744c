/*
 * The BPF engine compiles each site's expressions into a BPF program. It contains a tracefs engine,
 * which creates the probes that the programs attach to. That inner engine also delivers task
 * notifications and existing events.
 */
#pragma once

#include "engine/engine.h"

struct bpf_support {
    const char *why_none; /* A sentence that says why BPF is unusable; or NULL. */
    /* The kernel has sleepable programs, atomic exchanges and the helpers of Linux 6.0. */
    bool is_modern;
    bool shares_pids;
    /* What BPF does worse than tracefs on this kernel, completing "it ..."; or NULL. */
    const char *shortfall;
};

/* Detects the kernel's features by loading small test programs. */
struct bpf_support bpf_support_find(void);

struct bpf_engine_options {
    /* With NULL, the engine can only plan, and assumes that the kernel has every feature. */
    const struct tracefs *tracefs;
    struct targets *targets;
    struct bpf_support support;
    bool shows_verifier_log;
};

struct engine *bpf_engine_new(const struct bpf_engine_options *options);

/* Groups the sites of a plan by the forms of their captures. It does not use `engine`. */
struct event_set *bpf_group(const struct engine *engine, struct plan *plan, GError **error);

/* These two are for an engine that merges a BPF engine's hits with its own. */
bool bpf_engine_is_filling(const struct engine *engine);
/* Returns the time up to which all hits have been delivered, which may be before the limit. */
uint64_t bpf_engine_drain_until(struct engine *engine, uint64_t limit, const struct hit_sink *sink);
