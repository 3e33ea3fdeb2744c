/* The code that opening a kernel and opening a module share. */
#pragma once

#include "targets_private.h"

/*
 * Fails if the image's build ID is not `running_id`, unless that is NULL. `what` is "kernel" or
 * "module".
 */
bool check_build(struct image *image, const char *running_id, const char *what, GError **error);
struct image *open_of_kind(const char *path, enum binary_kind kind,
                           const struct debug_search *search, GError **error);
/*
 * Returns an image with the running kernel's symbols, or with those of a loaded module. It is NULL
 * if /proc/kallsyms lists none.
 */
struct image *open_kallsyms(struct targets *targets, const char *module);
/* Opens the kernel itself in that way, and meanwhile loads what kernel_btf() returns. */
struct image *open_kallsyms_beside_btf(struct targets *targets);

/* Returns how to search for kernel debug files. Nothing is downloaded while BTF may be enough. */
struct debug_search kernel_debug_search(struct targets *targets);
/* Returns the kernel's BTF, from the -k file or else from the running kernel. `targets` owns it. */
struct btf_types *kernel_btf(struct targets *targets, GError **error);
/*
 * Marks the image as having no DWARF, and stores advice on how to get it. `lead` begins the error
 * message. `trouble` says why a debug file that was found cannot be used, or is NULL.
 */
void note_lack_of_dwarf(const struct targets *targets, struct image *image, const char *lead,
                        const char *release, const char *trouble);
