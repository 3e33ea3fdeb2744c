/* Whether a spec resolves on a target, and what a reader needs to notice that it has drifted. */
#pragma once

#include "resolve/plan.h"

/* It owns all but its texts of the source and its omissions' names, which are the target's. */
struct verdict {
    char *failure; /* NULL if it resolves */
    unsigned sites;
    bool needs_trace;
    GArray *omissions; /* struct omission */
    struct diagnostics *diagnostics;
    /* Of a line probe; `text` is NULL if the source is not at hand. */
    const char *file, *text;
    unsigned line;
};

struct verdict_request {
    struct target_request target;
    const char *spec_text;
    struct plan_options options;
    bool needs_trace; /* whatever its values are, as when it asks for stacks */
};

struct verdict verdict_for(struct targets *targets, const struct verdict_request *request);
struct verdict verdict_of_failure(const GError *error);
void verdict_clear(struct verdict *verdict);
