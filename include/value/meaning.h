/*
 * A meaning says what a number stands for, such as an enumerator or an errno. The text that is
 * shown for it is the number's label.
 */
#pragma once

#include "base/bytes.h"
#include "base/labeler.h"
#include "value/type.h"

enum meaning_kind {
    MEANING_NONE,
    MEANING_ENUMERATOR, /* or several enumerators, if they are flags */
    MEANING_FORMATTED,  /* formatted by its `labeler` */
    MEANING_ERRNO,      /* of either sign */
    MEANING_ERROR,      /* an errno only if negative, as in an error pointer */
    MEANING_NETWORK_ORDER,
    MEANING_IPV4,
    MEANING_IPV6, /* applies to a whole record */
    MEANING_OCTAL,
    MEANING_SYMBOL, /* only a recorder can look it up */
    MEANING_NIL,
    MEANING_WIDE_INTEGER, /* a tuple of the low word and the high word, which has the sign */
    MEANING_MAP,          /* a list of tuples, each of a distinct text or number and its value */
    MEANING_PAIRS,        /* any other map, as a list of tuples of a key and its value */
    MEANING_SET,          /* a list whose order means nothing */
    MEANING_ABSENT,       /* A zero stands for a key that a map does not have. */
    /* These are in library_labels.c. */
    MEANING_DURATION,
    MEANING_GO_TIME,
    MEANING_GO_ADDRESS,
    MEANING_BYTES, /* a list of bytes, which may be text */
};

struct meaning {
    enum meaning_kind kind;
    const struct type *enumeration;
    const struct labeler *labeler;
    bool is_outright; /* a cast asked for it, so the label replaces the number */
};

enum type_home { TYPE_OF_PROGRAM, TYPE_OF_KERNEL };

/* `name` is the member's or the variable's, or NULL. */
struct meaning meaning_of_type(const struct type *type, const char *name, enum type_home home);
/* Returns false, and appends nothing, if this number of `size` bytes has no label. */
bool meaning_append_label(GString *text, struct meaning meaning, uint64_t number, unsigned size);

enum { MOST_ERRNO = 4095 };

/* Returns a name such as "ENOENT", or NULL. It also knows the kernel's internal error codes. */
const char *errno_name(unsigned number);
/* Returns 0 if there is no such name. */
unsigned errno_named(const char *name);
