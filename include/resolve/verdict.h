/* Whether a spec resolves on a target, and what a reader needs to notice that it has drifted. */
#pragma once

#include "resolve/plan.h"

struct verdict {
    char *failure; /* NULL if it resolves */
    unsigned sites;
    bool needs_trace;
    GArray *gaps; /* struct gap */
    GPtrArray *warnings;
    /* Of a line probe; `text` is NULL if the source is not at hand. */
    const char *file, *text;
    unsigned line;
};

struct verdict verdict_for(struct targets *targets, struct target_request request,
                           const char *spec_text, const struct plan_options *options);
struct verdict verdict_of_failure(const GError *error);
void verdict_clear(struct verdict *verdict);
