/*
 * Finds the global variables of the running kernel and its modules in /proc/kallsyms, for a probe
 * whose own debug information does not have them. Their addresses are run-time addresses.
 */
#pragma once

#include "resolve/target.h"

#define KERNEL_QUALIFIER "vmlinux"

struct kernel_global {
    const char *name;
    const char *module; /* NULL for the kernel itself */
    uint64_t address;   /* 0 if the kernel hides it */
    bool is_static;
};

/* Returns every struct kernel_global with this name. `targets` owns the array. */
const GArray *kernel_globals_named(struct targets *targets, const char *name);
/*
 * Says why `owner`, which is a module or KERNEL_QUALIFIER, has no such global. Returns "" if the
 * probes are not for the running kernel. `targets` owns the text.
 */
const char *kernel_global_absence(struct targets *targets, const char *owner, const char *name);
/* Returns NULL if the module or the kernel that has the variable lacks DWARF. */
const struct type *kernel_global_type(struct targets *targets, const struct kernel_global *global);
/* Returns the variable as a value of that type. A per-CPU variable is the current CPU's copy. */
struct value kernel_global_value(struct targets *targets, struct arena *trees,
                                 const struct kernel_global *global, const struct type *type);
