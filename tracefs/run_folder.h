/* Where cprobe keeps files while it runs. Root acts on them, so only root may have written them. */
#pragma once

#include "base/base.h"

#define RUN_FOLDER "/run/cprobe"
/* An escaped slash. Such a link exists only while its maker holds the folder's lock. */
#define RUN_ALIAS_START "%2F"

/* A descriptor; or -1, with ENOTDIR or ELOOP if what is there cannot be trusted. */
int run_folder_open(void);
/* The same, but makes it if it is not there. */
int run_folder_make(void);
bool is_private(int fd);
