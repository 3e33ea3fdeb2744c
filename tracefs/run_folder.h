/*
 * The directory for cprobe's files while it runs. Root acts on them, so nobody else may be able to
 * write there.
 */
#pragma once

#include "base/base.h"

#define RUN_FOLDER "/run/cprobe"
/*
 * A path alias starts with an escaped slash. It exists only while its creator locks the directory.
 */
#define RUN_ALIAS_START "%2F"

/* Returns a descriptor, or -1. errno is ENOTDIR or ELOOP if the directory cannot be trusted. */
int run_folder_open(void);
/* Does the same, but first creates the directory if it is missing. */
int run_folder_make(void);
bool is_private(int fd);
