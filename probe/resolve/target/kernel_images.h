/* What opening a kernel and opening a module have in common. */
#pragma once

#include "targets_private.h"

/* `running_id` may be NULL. `what` is "kernel" or "module". */
bool check_build(struct image *image, const char *running_id, const char *what, GError **error);
struct image *open_of_kind(const char *path, enum binary_kind kind,
                           const struct debug_search *search, GError **error);
/* The running kernel's own symbols, or with a name those of a loaded module; NULL if it lists none.
 */
struct image *open_kallsyms(struct targets *targets, const char *module);

/* How to look for their debug files: on this machine alone, as long as BTF may do. */
struct debug_search kernel_debug_search(struct targets *targets);
/* The kernel's own BTF, from -k or else from the running one. The targets own it. */
struct btf_types *kernel_btf(struct targets *targets, GError **error);
/* Rules out the image's DWARF. `trouble` is why some that was found will not do, or NULL. */
void note_lack_of_dwarf(const struct targets *targets, struct image *image, const char *lead,
                        const char *release, const char *trouble);
