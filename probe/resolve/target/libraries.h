/* Finds a library by a short name, such as "libc". */
#pragma once

#include "base/base.h"

/*
 * Returns whether the path's last component is `name`, perhaps followed by a version, as in
 * "libc.so.6" or "python3.11".
 */
bool file_goes_by(const char *path, const char *name);
/*
 * Searches as the dynamic loader would, under `root`, which may be NULL. Returns the path without
 * the root, or NULL. The caller frees it.
 */
char *library_find(const char *root, const char *name);
