/* The code that a function's or a file's lines can be in. */
#pragma once

#include "dwarf/statements.h"
#include "functions.h"
#include "resolve/line_sets.h"

/* One function, or one file, and the out-of-line functions that hold its code. */
struct region {
    struct line_set set;
    GPtrArray *holders; /* const struct instance */
    GHashTable *known_holders;
    GHashTable *owners; /* the instances that are its copies; NULL for a file, which has them all */
    GArray *called;     /* struct function_match: the copies whose start is a call */
    /* Owners that the compiler has made of a part of the function's text: */
    GPtrArray *resumed;      /* const struct instance: each start goes on with a coroutine */
    GHashTable *loop_bodies; /* the instances that an iterator calls for each turn of a Go loop */
};

/* One struct region for each function or file; in a file, only lines first..last are sought. */
GArray *regions_find(struct image *image, const struct point *point, const char *shown,
                     unsigned first, unsigned last, GError **error);
/* The region of one copy of a function, or with no instance an empty one of the file. */
GArray *regions_of_frame(const struct source_frame *frame);
/* The region's own statements (struct statement) in one of its holders. */
GArray *region_statements(const struct region *region, const struct instance *holder);
/* The places (struct place) where a line begins in one of them. */
GArray *region_places(const struct region *region, const struct instance *holder, unsigned line);
/* The keys of a set, as a line_set has them. */
GArray *sorted_lines(GHashTable *lines);
