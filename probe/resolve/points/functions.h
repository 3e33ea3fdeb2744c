/* Finds all the code that belongs to a function's name. */
#pragma once

#include "../names/names.h"
#include "dwarf/instances.h"
#include "resolve/image.h"
#include "spec/spec.h"

struct function_match {
    const char *name;                /* the name that its event is named after */
    const struct instance *instance; /* NULL if it is known only from a symbol */
    uint64_t entry;
    bool is_fragment;     /* reaching its start is not a call of the function */
    bool is_exact_symbol; /* the spec named this exact symbol, with its suffix */
};

/* Returns a non-empty array of struct function_match. If nothing matches, the error suggests
 * similar names. `shown` is the text by which messages quote the request. */
GArray *functions_find(struct image *image, const struct point *point, const char *shown,
                       GError **error);
