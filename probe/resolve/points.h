/* From a spec's point to places in the code. */
#pragma once

#include "dwarf/sdt.h"
#include "dwarf/statements.h"
#include "functions.h"
#include "resolve/lines.h"

struct spot {
    struct place place;
    const char *function; /* what its event is named after */
    bool is_call;         /* the start of an out-of-line function, reached by a call */
    uint64_t called;      /* the address to probe for `place`, which may lie past padding; or 0 */
    struct sdt_marker marker;
};

struct spot_options {
    bool no_inlines;
    GPtrArray *warnings;
    GHashTable
        *left_out;      /* gets the names of the inlined copies that are passed over; may be NULL */
    bool own_code_only; /* pass over functions from the system's headers and standard libraries */
    bool is_only_shown; /* no probe will be placed, so any byte of a function will do */
};

/* Never empty. */
GArray *spots_find(struct image *image, const struct spec *spec, const struct spot_options *options,
                   GError **error);
/* Appends the spots of a point that has a line or a pattern. */
bool spots_add_lines(struct image *image, const struct spec *spec, GArray *spots,
                     GPtrArray *warnings, GError **error);
