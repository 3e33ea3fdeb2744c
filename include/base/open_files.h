/*
 * The limit on open files. Much code takes a file that it cannot open for one that is not there, so
 * cprobe makes sure that some descriptors are spare, both before such work and after it.
 */
#pragma once

#include "base/base.h"

enum {
    FEW_SPARE_FILES = 4,   /* for what is opened and soon closed again */
    MANY_SPARE_FILES = 24, /* for all that a recording holds, apart from its probes */
};

/* Raises the soft limit to the hard one. */
void open_files_raise_limit(void);
/* Puts the soft limit back, in a child that is about to run a command. */
void open_files_restore_limit(void);
/* Whether that many more can be opened, up to MANY_SPARE_FILES. The error names the limit. */
bool open_files_have_spare(unsigned count, GError **error);
