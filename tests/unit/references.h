/* Holding cprobe's fast readers to libdw's plain ones. */
#pragma once

#include "dwarf/instances.h"

/* How many a check compared, so that its caller can tell agreement from an empty comparison. */
struct compared {
    unsigned symbols, lines;
};

/* Every instance in the image, by name, from a walk of every unit. */
GHashTable *instances_by_name(struct image *image);
/* With `fresh`, each search is an image's first, which takes another path than later ones. */
void check_search(struct image *image, GHashTable *by_name, const char *name, bool fresh);
/* For every `step`th function symbol. */
struct compared check_symbols_and_lines(struct image *image, unsigned step);
