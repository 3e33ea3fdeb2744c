/* What an expression means at a site, or for an existing event: a type, and how to get the value.
 */
#pragma once

#include "base/diagnostics.h"
#include "resolve/site.h"
#include "value/container.h"

/* It has just one of these three. */
struct operand {
    struct value value;
    const struct shape *shape; /* for what has no type, such as str(p, n) */
    const char *literal;       /* a text as it was written, with its quotes */
};

struct field {
    const char *name;
    struct operand operand;
};

/* When a return's expression reads memory. */
enum moment { MOMENT_UNSAID, MOMENT_ENTRY, MOMENT_RETURN };

struct evaluation {
    struct type_origin origin;
    struct targets *targets;
    const struct site *site; /* NULL for an existing event */
    const GArray *fields;    /* struct field: the event's, which hide variables; or NULL */
    const char *source;      /* the text that was parsed */
    struct diagnostics *diagnostics;
    enum moment moment;
    bool is_interpreted; /* cprobe evaluates the tree itself, so BPF's limits do not apply */
    bool keeps_boxes;    /* a Rust Box is shown as its address, as the engine reads nothing whole */
};

struct evaluation evaluation_at_site(const struct site *site, struct diagnostics *diagnostics);

/*
 * A value that is not there is no error: its location is missing. An error has a span, and for an
 * unknown name it is ERROR_NO_VARIABLE.
 */
bool evaluate(const struct evaluation *evaluation, const struct syntax *syntax,
              struct operand *result, GError **error);
/* The tree of a condition. `why`, completing "it ...", is set if some of it has no value. */
const struct expr *evaluate_test(const struct evaluation *evaluation, const struct syntax *syntax,
                                 const char **why, GError **error);
/* The name that an ERROR_NO_VARIABLE is about, for the caller to free. */
char *missing_name_of(const GError *error);
/* The whole error for such a cause, with the nearest names. `site` may be NULL. */
GError *error_of_unknown_name(const struct site *site, const GArray *fields, const GError *cause,
                              const char *asker);

/* How an argument asks for its value. Zero is as the value's own type suggests. */
struct reading {
    struct form cast;
    enum address_space space;
};

/* Sets all of the capture but its name and where it comes from. The error may be ERROR_UNAVAILABLE.
 */
bool capture_operand(const struct evaluation *evaluation, const struct operand *operand,
                     struct reading reading, struct capture *capture, GError **error);
/* What a shape's number or text is as a field. */
struct operand operand_of_shape(struct arena *trees, const struct shape *shape);
