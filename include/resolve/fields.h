/* What a probe records, and how that is said in the kernel's fetch language. */
#pragma once

#include "dwarf/expr.h"
#include "resolve/target.h"

enum field_form {
    FIELD_SIGNED,
    FIELD_UNSIGNED,
    FIELD_HEX,
    FIELD_FLOAT,
    FIELD_STRING,
    FIELD_OTHER, /* whatever `type` says */
};

struct field {
    const char *name;
    int argument; /* its index in the spec; -1 if it came with $vars, $params or a marker */
    enum field_form form;
    unsigned size;           /* of a number, in bytes */
    const char *type;        /* as the kernel spells it; NULL for an untyped raw fetch */
    const struct expr *expr; /* the number; or for a string or array, a load of its start */
    const char *raw;         /* a fetch that the user wrote, instead of `expr` */
    unsigned most_length;    /* of a string in an array of that size, or 0 */
    Dwarf_Die enumeration;
    bool is_user;           /* a kprobe reads it from user memory */
    bool is_behind_pointer; /* so the read can fail */
    bool is_from_entry;     /* a return probe's parameter, taken when the function was entered */
};

static inline struct field field_of_address(const struct expr *expr)
{
    return (struct field){.name = "", .form = FIELD_HEX, .size = 8, .type = "x64", .expr = expr};
}

/* Where a fetch runs. */
struct fetch_site {
    const struct target *target;
    const struct kernel_features *features;
    uint64_t address;
    bool is_return;
};

/* The field's "FETCH:TYPE". ERROR_NEEDS_TRACE, or ERROR_UNAVAILABLE, has a reason that completes
 * "it ...". */
char *field_fetch(const struct field *field, const struct fetch_site *site, GError **error);

enum { MOST_INPUTS = 16 };

/* A field as raw inputs for the kernel to fetch, and the arithmetic left to do on them. */
struct recipe {
    GPtrArray *inputs;       /* "FETCH:TYPE" */
    const struct expr *expr; /* with register N standing for input N */
};

bool field_recipe(const struct field *field, const struct fetch_site *site, struct recipe *recipe,
                  GError **error);
