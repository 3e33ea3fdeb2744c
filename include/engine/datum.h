/* A value that was recorded. */
#pragma once

#include "resolve/site.h"

enum datum_kind {
    DATUM_NULL, /* it could not be read */
    DATUM_SIGNED,
    DATUM_UNSIGNED,
    DATUM_HEX,
    DATUM_ADDRESS,
    DATUM_FLOAT,
    DATUM_STRING,
    DATUM_ARRAY
};

struct datum {
    const char *name;
    enum datum_kind kind;
    unsigned size;     /* of a number, in bytes; of a string or array, its length */
    uint64_t number;   /* a float's bits */
    const char *label; /* an enumerator's name, or NULL */
    const char *text;  /* not terminated */
    const struct datum *elements;
};

/* Also true of an address. */
bool datum_is_integer(const struct datum *datum);
/* These two take a form that is a number. */
struct datum datum_of_bits(struct form form, uint64_t bits);
struct datum datum_of_capture(const struct capture *capture, uint64_t bits);

/* A copy with texts and elements of its own, which g_rc_box_release() lets go of. `count` is not 0.
 */
struct datum *data_copy(const struct datum *data, unsigned count);
