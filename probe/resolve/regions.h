/* The code that a function's or a file's lines can be in. */
#pragma once

#include "points.h"

/* One function, or one file, and the out-of-line functions that hold its code. */
struct region {
    struct line_set set;
    GArray *holders; /* Dwarf_Die */
    GHashTable *known_holders;
    GHashTable *owners; /* the DIEs of its copies; NULL for a file, which has them all */
    GArray *called;     /* struct function_match: the copies whose start is a call */
};

/* One struct region for each function or file; in a file, only lines first..last are sought. */
GArray *regions_find(struct image *image, const struct point *point, const char *shown,
                     unsigned first, unsigned last, GError **error);
/* The region of one copy of a function, or with no instance an empty one of the file. */
GArray *regions_of_frame(struct image *image, const struct source_frame *frame);
/* The region's own statements in one of its holders. */
GArray *region_statements(struct image *image, const struct region *region,
                          const Dwarf_Die *holder);
/* Appends the spots where a line begins in one of the region's holders. */
void region_add_spots(struct image *image, const struct region *region, const Dwarf_Die *holder,
                      unsigned line, GArray *spots);
/* The keys of a set, as a line_set has them. */
GArray *sorted_lines(GHashTable *lines);
