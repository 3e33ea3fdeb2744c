/*
 * Evaluates an expression at a site, or for an existing event. The result is a type, and an
 * expression tree that says how to get the value.
 */
#pragma once

#include "base/diagnostics.h"
#include "resolve/site.h"
#include "value/container.h"

/* Exactly one of these three is set. */
struct operand {
    struct value value;
    const struct shape *shape; /* for a result that has no type, such as str(p, n) */
    const char *literal;       /* a string literal as it was written, with its quotes */
};

struct field {
    const char *name;
    struct operand operand;
};

/* When an expression in a %return probe reads memory. at_entry() and at_return() choose this. */
enum moment { MOMENT_UNSAID, MOMENT_ENTRY, MOMENT_RETURN };

struct evaluation {
    struct type_origin origin;
    struct targets *targets;
    const struct site *site; /* NULL for an existing event */
    const GArray *fields;    /* struct field: the event's fields, which shadow variables; or NULL */
    const char *source;      /* the text that was parsed */
    struct diagnostics *diagnostics;
    enum moment moment;
    bool is_interpreted; /* cprobe evaluates the tree itself, so BPF's limits do not apply */
    bool keeps_boxes;    /* show a Rust Box as its address, as the engine reads no aggregates */
};

struct evaluation evaluation_at_site(const struct site *site, struct diagnostics *diagnostics);

/*
 * An unavailable value is not an error: its location is marked as missing. An error has a span in
 * the source text. For an unknown name, its code is ERROR_NO_VARIABLE.
 */
bool evaluate(const struct evaluation *evaluation, const struct syntax *syntax,
              struct operand *result, GError **error);
/*
 * Returns the expression tree of a condition. If the condition's value is unavailable, `why` is set
 * to the rest of a sentence that begins "it ".
 */
const struct expr *evaluate_test(const struct evaluation *evaluation, const struct syntax *syntax,
                                 const char **why, GError **error);
/* Returns the name that an ERROR_NO_VARIABLE is about. The caller frees it. */
char *missing_name_of(const GError *error);
/* Builds the full error for an unknown name, and suggests similar names. `site` may be NULL. */
GError *error_of_unknown_name(const struct site *site, const GArray *fields, const GError *cause,
                              const char *asker);

/* How an argument asks for its value to be read. Zero means the default for the value's type. */
struct reading {
    struct form cast;
    enum address_space space;
};

/* Fills in the capture, except for its name and its origin. The error may be ERROR_UNAVAILABLE. */
bool capture_operand(const struct evaluation *evaluation, const struct operand *operand,
                     struct reading reading, struct capture *capture, GError **error);
/* Returns the operand for a field that has this shape. */
struct operand operand_of_shape(struct arena *trees, const struct shape *shape);
