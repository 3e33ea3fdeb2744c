/* Holding cprobe's fast readers to libdw's plain ones. */
#pragma once

#include "dwarf/instances.h"
#include "resolve/image.h"

/* How many a check compared, so that its caller can tell agreement from an empty comparison. */
struct compared {
    unsigned symbols, lines;
};

/* Every instance in the image, in a GPtrArray for each name, from a walk of every unit. */
GHashTable *instances_by_name(struct image *image);
void check_search_by_index(struct image *image, GHashTable *by_name, const char *name);
/* An image's first search takes another path than later ones. */
void check_first_search(const char *path, GHashTable *by_name, const char *name);
/* For every `step`th function symbol. */
struct compared check_symbols_and_lines(struct image *image, unsigned step);
