/*
 * Translates a condition into one of the kernel's event filters, so that fewer hits are copied.
 *
 * The kernel truncates a constant to the type of its field, and compares a value even if it failed
 * to read it. So a comparison is translated only if the kernel's result would be C's. cprobe then
 * evaluates the whole condition on the hits that pass.
 */
#pragma once

#include "value/expr.h"
#include "value/form.h"

/* The kernel copies a string that a field points to into a buffer of this size. */
enum { MOST_FILTERED_TEXT_BYTES = 1023 };

enum filter_field_kind {
    FILTER_NUMBER,
    FILTER_TEXT, /* The string is inside the record. */
    FILTER_KERNEL_POINTER,
    FILTER_USER_POINTER,
};

/* A field that the kernel never fails to record. */
struct filter_field {
    const char *name;
    enum filter_field_kind kind;
    const struct expr *source; /* The subtree that gives the number, or the string's address. */
    struct form form;          /* A number's form, as the kernel compares it. */
};

struct kernel_filter {
    const char *text; /* NULL if the kernel cannot reject any hit. */
    bool is_exact;    /* The filter passes exactly the hits for which the condition is true. */
    /*
     * For an exact filter that dereferences pointers, this second filter passes the hits that the
     * first cannot decide. Otherwise it is NULL.
     */
    const char *undecided;
};

/* `fields` holds struct filter_field. The arena owns the strings. */
struct kernel_filter kernel_filter_of(const struct expr *test, const GArray *fields,
                                      struct arena *arena);
