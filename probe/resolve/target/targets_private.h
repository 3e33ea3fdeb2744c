/* The state and the functions that the files in this folder share. */
#pragma once

#include "resolve/target.h"

struct targets {
    struct target_options options;
    bool allows_vectors;
    GHashTable *entries; /* by request: each target, or the error from opening it */
    struct arena *arena; /* owns the entries, and what they share */
    char *namespace_root;
    bool downloads_kernel_dwarf;
    bool has_noted_no_dwarf;

    /* The rest is built on first use. */
    const char *kallsyms;
    struct btf_types *kernel_btf;
    GError *kernel_btf_error;
    struct loaded_modules *loaded_modules;
    struct kernel_lists *kernel_lists;
    GHashTable *missing_globals; /* by interned "OWNER::NAME": why there is no such global */
    GHashTable *kernel_globals;  /* by interned name: a GArray of struct kernel_global */
    GPtrArray *workload_files, *launched_files;
    GHashTable *go_threads;         /* by target: its struct go_thread_layout, or NULL */
    GHashTable *tracepoint_targets; /* by interned module name: its struct tracepoint_target */
    GHashTable *lookup_scopes;      /* by target: the struct targets that may define its imports */
};

/* Each of these fills in `target`. `name` has the same meaning as in struct target_request. */
bool open_kernel(struct targets *targets, const char *name, struct target *target, GError **error);
bool open_program(struct targets *targets, const char *name, struct target *target, GError **error);
/* `release` names the kernel whose modules are searched. */
bool open_module(struct targets *targets, struct target_request request, const char *release,
                 struct target *target, GError **error);
/* Returns a file's module name, such as "dm_crypt" for "dm-crypt.ko.xz". The caller frees it. */
char *module_name_of_file(const char *path);
/* Returns the kernel release in a path below /lib/modules, or NULL. The caller frees it. */
char *release_in_module_path(const char *name);
/* Drops kernels and modules from the cache, so that they are reopened. Open ones stay valid. */
void targets_forget_kernel(struct targets *targets);
