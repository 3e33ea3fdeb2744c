/* From a function's name to all of its code. */
#pragma once

#include "../names/names.h"
#include "dwarf/instances.h"
#include "resolve/image.h"
#include "spec/spec.h"

struct function_match {
    const char *name;                /* what its event is named after */
    const struct instance *instance; /* NULL if only a symbol tells of it */
    uint64_t entry;
    bool is_fragment;     /* its start is not a call */
    bool is_exact_symbol; /* the name was that of this very symbol, suffix and all */
};

/* Its struct function_matches, never none: the error for no match suggests near names. `shown` is
 * how to quote the request. */
GArray *functions_find(struct image *image, const struct point *point, const char *shown,
                       GError **error);
