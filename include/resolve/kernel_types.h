/* The kernel's own types, whatever is being probed. They come from BTF where there is some. */
#pragma once

#include "resolve/target.h"

/* NULL if it is not known. */
const struct type *kernel_struct(struct targets *targets, const char *name);
/* The offset in bytes of a member, or a member's member; or -1. */
int64_t kernel_offset_of(struct targets *targets, const char *name, const char *path);
