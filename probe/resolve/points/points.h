/* Turns a spec's point into sites. */
#pragma once

#include "resolve/plan.h"

struct point_options {
    struct diagnostics *diagnostics;
    bool no_inlines;
    bool uses_exits;      /* returns are probed at exits, without a return probe */
    GHashTable *left_out; /* receives the names of the inlined copies that are skipped; or NULL */
    bool own_code_only;   /* skip functions from system headers and standard libraries */
    bool is_only_shown;   /* no probe will be placed, so any byte of a function is valid */
};

/* Returns a non-empty array of struct site, sorted by address. The sites have no captures yet, and
 * the kernel may still refuse them. */
GArray *point_find_sites(const struct target *target, const struct spec *spec,
                         const struct point_options *options, GError **error);
/* Returns whether the file is a system header or part of a standard library. */
bool file_is_of_system(const struct source_file *file);
