/* Which lines of a function or file can be probed. */
#pragma once

#include "dwarf/instances.h"
#include "resolve/spec.h"

struct line_set {
    const char *function; /* NULL for a whole file */
    const struct source_file *file;
    unsigned origin; /* what line numbers in a spec are added to: the function's own line, or 0 */
    GArray *lines;   /* unsigned, absolute and sorted */
};

/* One line_set for each distinct function, or file, that the point names. */
GArray *line_sets_find(struct image *image, const struct point *point, const char *shown,
                       GError **error);
bool line_set_has(const struct line_set *set, unsigned line);
