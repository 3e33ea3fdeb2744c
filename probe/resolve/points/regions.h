/* Finds the code that can contain the lines of a function or a file. */
#pragma once

#include "dwarf/statements.h"
#include "functions.h"
#include "resolve/line_sets.h"

/* One function, or one file, and the out-of-line functions that hold its code. */
struct region {
    struct line_set set;
    GPtrArray *holders; /* const struct instance */
    GHashTable *known_holders;
    /* the instances that are its copies; NULL for a file, which owns every instance */
    GHashTable *owners;
    GArray *called; /* struct function_match: the copies whose start is a call */
    /* These owners are functions that the compiler generated from part of the function's text. */
    GPtrArray *resumed; /* const struct instance: each resumes a coroutine */
    /* the bodies of Go loops, which an iterator calls once per iteration */
    GHashTable *loop_bodies;
};

/* Returns one struct region for each function or file. In a file, only the lines from `first` to
 * `last` are searched for. */
GArray *regions_find(struct image *image, const struct point *point, const char *shown,
                     unsigned first, unsigned last, GError **error);
/* Returns the region of the frame's copy of a function. If the frame has no instance, the result is
 * an empty region of its file. */
GArray *regions_of_frame(const struct source_frame *frame);
/* Returns the region's own statements (struct statement) in one of its holders. */
GArray *region_statements(const struct region *region, const struct instance *holder);
/* Returns the places (struct place) where a line begins in one of the region's holders. */
GArray *region_places(const struct region *region, const struct instance *holder, unsigned line);
/* Converts a set of line numbers to a sorted array of unsigned, as struct line_set holds them. */
GArray *sorted_lines(GHashTable *lines);
