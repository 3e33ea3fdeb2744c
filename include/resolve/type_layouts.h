/* Lists a type's members with their offsets and sizes, for --type. */
#pragma once

#include "base/diagnostics.h"
#include "resolve/target.h"

struct laid_member {
    const char *name; /* NULL for a base class, or an anonymous struct or union */
    char *type;
    unsigned depth;    /* the number of anonymous members that enclose it */
    bool has_offset;   /* false for a virtual base class */
    uint64_t bit;      /* the offset in bits from the start of the outermost type */
    uint64_t size;     /* of its type, in bytes */
    unsigned bit_size; /* nonzero for a bitfield */
};

struct type_layout {
    char *name;
    char *meaning; /* the type that a typedef stands for; or NULL */
    uint64_t size;
    /* struct laid_member; an anonymous member is followed by its own members */
    GArray *members;
    const GArray *enumerators; /* struct enumerator; NULL unless it is an enumeration */
    bool is_signed;
};

/*
 * Returns a struct type_layout for each type with a name such as "struct sock" or "size_t". The
 * array owns their contents.
 */
GArray *type_layouts_find(struct targets *targets, struct target_request request, const char *text,
                          GError **error);
