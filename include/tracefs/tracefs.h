/* The tracing file system. Paths are relative to its root, unless they begin with a slash. */
#pragma once

#include "base/base.h"

typedef struct tracefs Tracefs;

/* Opens tracefs, but never mounts it. It also undoes whatever a killed run has left behind. */
struct tracefs *tracefs_open(GError **error);
void tracefs_close(struct tracefs *tracefs);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tracefs, tracefs_close)

bool tracefs_has(const struct tracefs *tracefs, const char *path);
/* Returns a descriptor, or -1 with errno set. */
int tracefs_open_file(const struct tracefs *tracefs, const char *path, int flags);
char *tracefs_read(const struct tracefs *tracefs, const char *path, GError **error);
/* Returns the sorted names in a directory, or none if it cannot be read. The array owns them. */
GPtrArray *tracefs_list(const struct tracefs *tracefs, const char *path);
/* Replaces a setting. Never use it on a probe file, where it would delete everyone's probes. */
bool tracefs_set(const struct tracefs *tracefs, const char *path, const char *value,
                 GError **error);

/* The features of the fetch argument syntax on this kernel. */
struct kernel_features {
    bool has_user_access; /* ustring and +u */
    bool has_constants;   /* \N, which was added together with multi-probe events */
    /*
     * How many times a uprobe's @+OFFSET adds the offset: 1, or 2 with a kernel bug; 0 if unknown.
     */
    unsigned file_offset_factor;
};

/* The features to assume for a kernel that is not running. */
#define ALL_KERNEL_FEATURES                                                                        \
    ((struct kernel_features){                                                                     \
        .has_user_access = true, .has_constants = true, .file_offset_factor = 1})
/* Reads the features from the README file. It assumes a `file_offset_factor` of 1. */
struct kernel_features tracefs_features(const struct tracefs *tracefs);
/* Measures `file_offset_factor` by probing this process, which takes a moment. */
unsigned tracefs_try_file_offsets(const struct tracefs *tracefs);
/*
 * Tests in the same way whether a string keeps its preset length when a pointer on the way to it
 * cannot be read. Kernels from before July 2023 mark that like any other fault.
 */
bool tracefs_try_broken_chain(const struct tracefs *tracefs);
