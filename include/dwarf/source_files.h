/* Finds and reads the text of source files. */
/* The text of a source file. */
#pragma once

#include "dwarf/instances.h"

struct source_text {
    const char *path; /* where it was found */
    char **lines;     /* line 1 is lines[0]; without line ends */
    unsigned line_count;
    /* A sentence that says why this may not be the text that was compiled, or NULL. */
    const char *doubt;
};

const struct source_text *source_text_of(struct debug_info *info, const struct source_file *file,
                                         GError **error);
