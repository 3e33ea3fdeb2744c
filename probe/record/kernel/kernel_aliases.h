/*
 * A function may have several names, as __x64_sys_sync and __do_sys_sync are one. ftrace knows it
 * by only one of them: the first that kallsyms lists at its address.
 */
#pragma once

#include "../stacks/symbolizer.h"

typedef struct kernel_aliases {
    GPtrArray *ftrace_names; /* for each name or glob, a GPtrArray of ftrace's interned aliases */
    GHashTable *asked_names; /* address -> the interned name that was asked for */
} KernelAliases;

/* `asked` has names and globs. */
struct kernel_aliases kernel_aliases_of(struct symbolizer *symbolizer, const GPtrArray *asked);
void kernel_aliases_clear(struct kernel_aliases *aliases);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(KernelAliases, kernel_aliases_clear)
