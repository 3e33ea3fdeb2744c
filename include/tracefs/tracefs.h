/* The tracing file system. Paths are relative to its root, unless they begin with a slash. */
#pragma once

#include "base/base.h"

typedef struct tracefs Tracefs;

/* Never mounts it. Also undoes whatever a killed run has left. */
struct tracefs *tracefs_open(GError **error);
void tracefs_close(struct tracefs *tracefs);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tracefs, tracefs_close)

bool tracefs_has(const struct tracefs *tracefs, const char *path);
/* A descriptor, or -1 with errno set. */
int tracefs_open_file(const struct tracefs *tracefs, const char *path, int flags);
char *tracefs_read(const struct tracefs *tracefs, const char *path, GError **error);
/* The sorted names in a folder, which the array owns; none if it cannot be read. */
GPtrArray *tracefs_list(const struct tracefs *tracefs, const char *path);
/* Replaces a setting. Not for the probe files, where that would delete everyone's probes. */
bool tracefs_set(const struct tracefs *tracefs, const char *path, const char *value,
                 GError **error);

/* What the fetch language has on this kernel. */
struct kernel_features {
    bool has_user_access; /* ustring and +u */
    bool has_constants;   /* \N, which came together with many sites under one event */
    /* How often a uprobe's @+OFFSET adds the offset: 1, or by a bug 2; 0 if that is not known. */
    unsigned file_offset_factor;
};

/* For a kernel that is not running. */
#define ALL_KERNEL_FEATURES                                                                        \
    ((struct kernel_features){                                                                     \
        .has_user_access = true, .has_constants = true, .file_offset_factor = 1})
/* Takes `file_offset_factor` to be 1. */
struct kernel_features tracefs_features(const struct tracefs *tracefs);
/* Finds that factor by probing this process, which takes a moment. */
unsigned tracefs_try_file_offsets(const struct tracefs *tracefs);
/*
 * Finds likewise whether a string keeps its preset length when a pointer on the way to it cannot be
 * read. Kernels from before July 2023 mark that like any other fault.
 */
bool tracefs_try_broken_chain(const struct tracefs *tracefs);
