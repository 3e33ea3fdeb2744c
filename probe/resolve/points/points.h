/* From a spec's point to sites. */
#pragma once

#include "resolve/plan.h"

struct point_options {
    struct diagnostics *diagnostics;
    bool no_inlines;
    bool uses_exits;      /* so a return takes no return probe */
    GHashTable *left_out; /* gets the names of the inlined copies that are passed over; or NULL */
    bool own_code_only;   /* pass over functions from the system's headers and standard libraries */
    bool is_only_shown;   /* no probe will be placed, so any byte of a function will do */
};

/* The struct sites, by address and never none. They have no captures yet, and may take no probe. */
GArray *point_find_sites(const struct target *target, const struct spec *spec,
                         const struct point_options *options, GError **error);
/* Whether it is a header of the system, or a part of a standard library. */
bool file_is_of_system(const struct source_file *file);
