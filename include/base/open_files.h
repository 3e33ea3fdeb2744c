/*
 * Manages the limit on open files. Much code treats a file that it cannot open as missing, so
 * cprobe checks that some descriptors are free, both before such work and after it.
 */
#pragma once

#include "base/base.h"

enum {
    FEW_SPARE_FILES = 4,   /* for what is opened and soon closed again */
    MANY_SPARE_FILES = 24, /* for all that a recording holds, apart from its probes */
};

/* Raises the soft limit to the hard one. */
void open_files_raise_limit(void);
/* Restores the soft limit, in a child that is about to run a command. */
void open_files_restore_limit(void);
/*
 * Checks that `count` more files, up to MANY_SPARE_FILES, can be opened. The error gives the limit.
 */
bool open_files_have_spare(unsigned count, GError **error);
