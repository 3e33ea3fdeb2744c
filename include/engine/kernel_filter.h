/*
 * A condition's tree, printed as one of the kernel's event filters so that fewer hits are copied.
 *
 * The kernel cuts a constant to the type of its field, and compares a value that it failed to read
 * as if it had. So only those comparisons are printed in which its result is C's, and cprobe
 * evaluates the condition on what the filter lets through.
 */
#pragma once

#include "value/expr.h"
#include "value/form.h"

/* The kernel copies a text that a field points to into a buffer, which holds this much. */
enum { MOST_FILTERED_TEXT_BYTES = 1023 };

enum filter_field_kind {
    FILTER_NUMBER,
    FILTER_TEXT, /* inside the record */
    FILTER_KERNEL_POINTER,
    FILTER_USER_POINTER,
};

/* A field that the kernel never fails to record. */
struct filter_field {
    const char *name;
    enum filter_field_kind kind;
    const struct expr *source; /* how the tree gets the number, or the address of the text */
    struct form form;          /* of a number, as the kernel compares it */
};

struct kernel_filter {
    const char *text; /* NULL if the kernel can reject nothing */
    bool is_exact;    /* it passes just the hits for which the condition is true */
    /* If it is exact and follows pointers: a filter for the hits that it cannot decide. Or NULL. */
    const char *undecided;
};

/* `fields` holds struct filter_field. The arena gets the texts. */
struct kernel_filter kernel_filter_of(const struct expr *test, const GArray *fields,
                                      struct arena *arena);
