/*
 * A shape describes a value of any size, as a tree whose leaves are numbers and strings, each with
 * its own expression tree. It lists everything that has to be read, and no type is needed to show
 * the result.
 */
#pragma once

#include "value/form.h"
#include "value/meaning.h"
#include "value/value.h"

enum {
    MOST_TEXT_BYTES = 4095,
    MOST_INNER_TEXT_BYTES = 256, /* for a string that is reached from a struct or a list */
    MOST_ELEMENTS = 256,
    MOST_COUNTED_ELEMENTS = 64, /* for a list whose length is known only at run time */
    MOST_OBJECT_BYTES = 12288,
    MOST_LEAVES = 2048,
    MOST_INNER_READS = 48,
};

enum shape_kind {
    SHAPE_NUMBER, /* `expr`; an optional part is a string that serves as its label */
    SHAPE_TEXT,
    SHAPE_RECORD,
    SHAPE_LIST,
    SHAPE_CHARACTERS, /* a list that is shown as a string */
    SHAPE_TUPLE,
    SHAPE_CHOICE,  /* the first of its parts whose `when` holds */
    SHAPE_VARIANT, /* named by `variant`; a part is the payload */
};

struct shape {
    enum shape_kind kind;
    const char *name; /* as a member of a record */
    const char *variant;
    /* For a number, its value. Otherwise its address, or NULL if it is not contiguous in memory. */
    const struct expr *expr;
    const struct expr *length; /* of a string or list, if it is known only at run time */
    const struct expr *when;   /* the part exists only if this holds; or NULL */
    const struct expr *cut;    /* whether an engine has truncated a string or a list; or NULL */
    enum address_space space;
    struct form form;
    struct meaning meaning;
    struct text_extent extent;
    unsigned size;    /* of the memory at `expr`; for a list, of each element */
    bool is_cut;      /* the value has more than the parts here */
    bool is_at_entry; /* all its trees are evaluated when the function is entered */
    const struct shape *parts;
    unsigned part_count;
};

struct shape shape_of_number(struct form form, const struct expr *expr);
struct shape shape_of_text(const struct expr *address, enum address_space space,
                           struct text_extent extent);
/* Returns a number's value, extended to 64 bits as its form requires. */
const struct expr *shape_extended_number(struct arena *trees, const struct shape *number);
/* Allocates `count` zeroed parts for the shape, and returns them. */
struct shape *shape_new_parts(struct arena *trees, struct shape *shape, unsigned count);

typedef const struct expr *expr_change(struct arena *trees, const struct expr *expr);
/* Returns a copy with `change` applied to each expression tree. `change` must accept NULL. */
const struct shape *shape_map(struct arena *trees, const struct shape *shape, expr_change *change);
/* Calls `visit` with each of the shape's expression trees. */
void shape_each_expr(const struct shape *shape, void (*visit)(const struct expr *expr, void *data),
                     void *data);
bool shape_has_meaning(const struct shape *shape, enum meaning_kind kind);
bool shape_equal(const struct shape *a, const struct shape *b);
