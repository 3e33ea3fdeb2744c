/*
 * A tracepoint needs the kernel's types and none of its symbols, which are slow to read. So its
 * sites have a target of their own that has only BTF.
 */
#pragma once

#include "resolve/target.h"

struct tracepoint_target {
    struct target target;
    struct btf_types *types; /* NULL if the kernel or the module has no BTF. */
};

/* Fails if -k names a kernel, and so a BTF, that is not known to be the running one. */
bool tracepoint_target_check(struct targets *targets, GError **error);
/* `module` is NULL for the kernel itself. `targets` owns the result. */
const struct tracepoint_target *tracepoint_target_get(struct targets *targets, const char *module);
