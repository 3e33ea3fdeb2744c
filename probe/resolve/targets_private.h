#pragma once

#include "resolve/target.h"

struct targets {
    struct target_options options;
    GHashTable *entries; /* owns each target, or why it could not be opened, by its request */
    char *kallsyms;
    char *namespace_root;
};

/* Each fills in a target; `name` as in a target_request. */
bool open_kernel(struct targets *targets, const char *name, struct target *target, GError **error);
bool open_program(struct targets *targets, const char *name, struct target *target, GError **error);
/* `release` is that of the kernel whose modules are meant. */
bool open_module(struct targets *targets, const char *name, const char *release,
                 struct target *target, GError **error);
/* The release in a path below /lib/modules, for the caller; NULL for any other name. */
char *release_in_module_path(const char *name);
