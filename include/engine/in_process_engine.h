/*
 * The in-process engine replaces a site's instructions with a jump to a stub, in a command that
 * has not started yet. It gives the sites that it cannot patch to a BPF engine, if it has one.
 */
#pragma once

#include "engine/engine.h"

struct in_process_options {
    struct engine *bpf;         /* or NULL. The new engine takes ownership of it. */
    const char *why_no_uprobes; /* a sentence, if there is no BPF engine */
};

/* Returns a sentence that says why this machine cannot run the engine, or NULL. */
const char *in_process_why_unsupported(void);
struct engine *in_process_engine_new(const struct in_process_options *options);
