#pragma once

#include "resolve/target.h"

struct targets {
    struct target_options options;
    GHashTable *entries;
    char *kallsyms;
    char *namespace_root;
};

/* Each fills in a target; `name` as in a target_request. */
bool open_kernel(struct targets *targets, const char *name, struct target *target, GError **error);
bool open_module(struct targets *targets, const char *name, struct target *target, GError **error);
