/* What a number stands for, where that reads better than it is stored. Its text is its label. */
#pragma once

#include "base/bytes.h"
#include "base/labeler.h"
#include "value/type.h"

enum meaning_kind {
    MEANING_NONE,
    MEANING_ENUMERATOR, /* or several, if they are flags */
    MEANING_FORMATTED,  /* by its `labeler` */
    MEANING_ERRNO,      /* of either sign */
    MEANING_ERROR,      /* only below zero, as in an error pointer */
    MEANING_NETWORK_ORDER,
    MEANING_IPV4,
    MEANING_IPV6, /* of a whole record */
    MEANING_OCTAL,
    MEANING_SYMBOL, /* which only a recorder can look up */
    MEANING_NIL,
    MEANING_WIDE_INTEGER, /* of a tuple: its low word, and its high one, which has the sign */
};

struct meaning {
    enum meaning_kind kind;
    const struct type *enumeration;
    const struct labeler *labeler;
    bool is_outright; /* it was asked for by a cast, so the text stands in the number's place */
};

enum type_home { TYPE_OF_PROGRAM, TYPE_OF_KERNEL };

/* `name` is the member's or the variable's, or NULL. */
struct meaning meaning_of_type(const struct type *type, const char *name, enum type_home home);
/* False, with nothing appended, if this number of `size` bytes has no label. */
bool meaning_append_label(GString *text, struct meaning meaning, uint64_t number, unsigned size);

enum { MOST_ERRNO = 4095 };

/* "ENOENT", or NULL. It knows those too that never leave the kernel. */
const char *errno_name(unsigned number);
/* 0 if there is no such name. */
unsigned errno_named(const char *name);
