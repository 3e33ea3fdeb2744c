/* Finding a library by a short name, such as "libc". */
#pragma once

#include "base/base.h"

/* Whether the last step of a path is the name, perhaps with a version: "libc.so.6", "python3.11".
 */
bool file_goes_by(const char *path, const char *name);
/* As the loader would, below a root that may be NULL. The path is without the root, and the
 * caller's; or NULL. */
char *library_find(const char *root, const char *name);
