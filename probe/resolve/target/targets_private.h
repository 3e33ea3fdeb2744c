#pragma once

#include "resolve/target.h"

struct targets {
    struct target_options options;
    GHashTable *entries; /* each target, or why it could not be opened, by its request */
    struct arena *arena; /* owns those, and what they share */
    char *namespace_root;
    bool downloads_kernel_dwarf;
    bool has_noted_no_dwarf;

    /* Built on first use. */
    const char *kallsyms;
    struct btf_types *kernel_btf;
    GError *kernel_btf_error;
    struct loaded_modules *loaded_modules;
    struct kernel_lists *kernel_lists;
    GPtrArray *workload_files, *launched_files;
    GHashTable *go_threads;    /* by target: its struct go_thread_layout, or NULL */
    GHashTable *lookup_scopes; /* by target: the struct targets that may define its imports */
};

/* Each fills in a target; `name` as in a target_request. */
bool open_kernel(struct targets *targets, const char *name, struct target *target, GError **error);
bool open_program(struct targets *targets, const char *name, struct target *target, GError **error);
/* `release` is that of the kernel whose modules are meant. */
bool open_module(struct targets *targets, struct target_request request, const char *release,
                 struct target *target, GError **error);
/* "dm-crypt.ko.xz" is the module dm_crypt. The name is the caller's. */
char *module_name_of_file(const char *path);
/* The release in a path below /lib/modules, for the caller; NULL for any other name. */
char *release_in_module_path(const char *name);
/* Kernels and modules are opened afresh from now on. Those that are open stay valid. */
void targets_forget_kernel(struct targets *targets);
