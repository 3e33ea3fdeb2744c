/*
 * Checks whether a spec resolves on a target. The result has enough detail to show that the code
 * has changed since the spec was written.
 */
#pragma once

#include "resolve/plan.h"

/*
 * A verdict owns its members, except for the source text and the omissions' names, which belong to
 * the target.
 */
struct verdict {
    char *failure; /* NULL if the spec resolves. */
    unsigned sites;
    bool needs_trace;
    GArray *omissions; /* struct omission */
    struct diagnostics *diagnostics;
    /* These describe a line probe. `text` is NULL if the source file is not available. */
    const char *file, *text;
    unsigned line;
};

struct verdict_request {
    struct target_request target;
    const char *spec_text;
    struct plan_options options;
    /* The spec needs a recording whatever its values are, for example for stacks. */
    bool needs_trace;
};

struct verdict verdict_for(struct targets *targets, const struct verdict_request *request);
struct verdict verdict_of_failure(const GError *error);
void verdict_clear(struct verdict *verdict);
