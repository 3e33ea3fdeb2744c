/* The spec language: what was asked for, before any binary is looked at. */
#pragma once

#include "spec/syntax.h"
#include "value/form.h"

enum {
    MOST_SPEC_BYTES = 4096,
    MOST_PROBE_FILE_BYTES = 16 << 20,
    MOST_EVENT_NAME = 63,
    MOST_ARGUMENT_NAME = 32,
    MOST_ARGUMENTS = 128,
    MOST_STEPS = 32,
    MOST_ARRAY_ELEMENTS = 64,
};

enum point_kind { POINT_FUNCTION, POINT_FILE, POINT_ADDRESS, POINT_MARKER };
enum point_detail { ON_ENTRY, ON_LINE, ON_OFFSET, ON_PATTERN, ON_RETURN };

struct point {
    enum point_kind kind;
    enum point_detail detail;
    char *name; /* of a function or marker */
    bool is_glob;
    char *provider, *file, *pattern;
    uint64_t number; /* the line, offset or address */
    /* An oops prints "f+0x57/0x4f0 [module]". These are 0 and NULL if not given. */
    uint64_t size;
    char *module;
};

/* Whether it names an instruction, rather than something in the source. */
static inline bool point_is_exact(const struct point *point)
{
    return point->kind == POINT_ADDRESS || point->detail == ON_OFFSET;
}

enum argument_kind { ARGUMENT_EXPRESSION, ARGUMENT_RAW, ARGUMENT_VARS, ARGUMENT_PARAMS };

struct argument {
    enum argument_kind kind;
    char *text;               /* as typed */
    char *name;               /* or NULL */
    char *fetch;              /* in the kernel's syntax, or "$vars" or "$params"; else NULL */
    struct syntax *syntax;    /* of an expression, and of "$retval" and "$comm"; else NULL */
    const char *source;       /* the text that its offsets count in */
    size_t expression_length; /* in `text`, after the name */
    struct form cast;
    bool is_user;
    bool is_summed; /* it is the amount of a table */
};

/* One by itself, as --by takes them. Blanks may stand anywhere in its expression. */
struct argument *argument_of_text(const char *text, GError **error);
void argument_free(void *argument);

typedef struct spec {
    char *text;       /* as typed, trimmed */
    char *point_text; /* its point alone */
    char *group, *event;
    struct point point;
    GPtrArray *arguments; /* struct argument */
} Spec;

/* An error has a span. */
struct spec *spec_parse(const char *text, GError **error);
void spec_free(struct spec *spec);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Spec, spec_free)
/* A canonical spelling, which parses to the same spec. */
char *spec_print(const struct spec *spec);
/* A function's name, quoted if that is what it takes to read it back. */
char *spec_quote_name(const char *name);

/* Text cut and mended to be a C identifier, for the caller to free. */
char *identifier_from(const char *text, size_t most_length);

/* What -L takes. The point has no detail but an offset; `last` is UINT_MAX for "to the end". */
struct spec *line_range_parse(const char *text, unsigned *first, unsigned *last, GError **error);

struct probe_line {
    unsigned number;
    char *text;
};

/* The lines (struct probe_line) of a probe file, without comments and blanks. The array owns their
 * texts. */
GArray *probe_file_parse(const char *contents, size_t size, GError **error);
GArray *probe_file_read(const char *path, GError **error);
