/* A type's members, with their offsets and sizes. */
#pragma once

#include "base/diagnostics.h"
#include "resolve/target.h"

struct laid_member {
    const char *name; /* NULL for a base, or an anonymous struct or union */
    char *type;
    unsigned depth;    /* how many anonymous members it is inside */
    bool has_offset;   /* a virtual base has none */
    uint64_t bit;      /* from the start of the whole */
    uint64_t size;     /* of its type, in bytes */
    unsigned bit_size; /* nonzero for a bitfield */
};

struct type_layout {
    char *name;
    char *meaning; /* what a typedef stands for; or NULL */
    uint64_t size;
    GArray *members;           /* struct laid_member; an anonymous one is followed by its own */
    const GArray *enumerators; /* struct enumerator; NULL unless it is an enumeration */
    bool is_signed;
};

/* A struct type_layout for each type called "struct sock", "size_t" or so. The array owns their
 * parts. */
GArray *type_layouts_find(struct targets *targets, struct target_request request, const char *text,
                          GError **error);
