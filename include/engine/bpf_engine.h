/*
 * The engine that compiles each site's trees to BPF. Its probes are still made in tracefs, by a
 * tracefs engine inside it, which also has the tasks' notes and any existing events.
 */
#pragma once

#include "engine/engine.h"

struct bpf_support {
    const char *why_none; /* a sentence; NULL if programs can be run at all */
    /* It has programs that may sleep, the atomic exchanges and the helpers of Linux 6.0. */
    bool is_modern;
    bool shares_pids;
    /* What this engine would do worse than tracefs here, completing "it ..."; or NULL. */
    const char *shortfall;
};

/* Finds out by trying. */
struct bpf_support bpf_support_find(void);

struct bpf_engine_options {
    const struct tracefs *tracefs; /* NULL only to plan, for a kernel that has every feature */
    struct targets *targets;
    struct bpf_support support;
    bool shows_verifier_log;
};

struct engine *bpf_engine_new(const struct bpf_engine_options *options);
