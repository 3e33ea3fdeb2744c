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
    DATUM_ARRAY,
    DATUM_RECORD, /* its elements have names */
    DATUM_TUPLE,
    DATUM_VARIANT, /* `label` names it, and an element is its payload */
};

struct datum {
    const char *name;
    enum datum_kind kind;
    unsigned size;   /* of a number, in bytes; of a string, its length; else its elements */
    uint64_t number; /* a float's bits */
    bool is_cut;
    bool lacks_caption; /* it points to a string that could not be read */
    struct meaning meaning;
    const char *label; /* where only a recorder could work it out; it lasts. Or NULL. */
    const char *text;  /* not terminated */
    const struct datum *elements;
    const struct datum *caption; /* the string that a pointer leads to, or NULL */
};

static inline unsigned datum_element_count(const struct datum *datum)
{
    return datum->elements ? datum->size : 0;
}

/* What reads better than it is stored. False, with nothing appended, if it has no label. */
bool datum_append_label(GString *text, const struct datum *datum);
/* Whether it, or anything in it, was shortened. */
bool datum_has_cut(const struct datum *datum);
/* Whether they would be shown alike, names aside. */
bool datum_equal(const struct datum *a, const struct datum *b);
/* Also true of an address. */
bool datum_is_integer(const struct datum *datum);
/* These two take a form that is a number. */
struct datum datum_of_bits(struct form form, uint64_t bits);
struct datum datum_of_capture(const struct capture *capture, uint64_t bits);

/* A copy with texts and elements of its own, which g_rc_box_release() lets go of. `count` is not 0.
 */
struct datum *data_copy(const struct datum *data, unsigned count);

/* How many data, besides its own, the reading of a shape may take. */
unsigned shape_inner_data(const struct shape *shape);
/*
 * Evaluates a shape. Texts stay in the state's memory, and the data inside come from `room`, which
 * is moved on.
 */
struct datum datum_of_shape(const struct shape *shape, const struct machine_state *state,
                            struct datum **room);
