/* The spec language. A parsed spec says what was asked for, before any binary is read. */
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

enum point_kind { POINT_FUNCTION, POINT_FILE, POINT_ADDRESS, POINT_MARKER, POINT_TRACEPOINT };
enum point_detail { ON_ENTRY, ON_LINE, ON_OFFSET, ON_PATTERN, ON_RETURN };

struct point {
    enum point_kind kind;
    enum point_detail detail;
    char *name; /* of a function, marker or tracepoint */
    bool is_glob;
    char *provider; /* of a marker; for a tracepoint, its system */
    char *file, *pattern;
    uint64_t number; /* the line, offset or address */
    /* An oops prints "f+0x57/0x4f0 [module]". These are its size and module, or 0 and NULL. */
    uint64_t size;
    char *module;
};

/* Returns whether the point names an instruction, rather than something in the source. */
static inline bool point_is_exact(const struct point *point)
{
    return point->kind == POINT_ADDRESS || point->detail == ON_OFFSET;
}

/* System calls are named like the tracepoints of this system. */
#define SYSTEM_CALL_SYSTEM "syscall"
/* The event of "syscall:*" for the calls that have no native name. */
#define OTHER_SYSTEM_CALLS "other"

static inline bool point_is_system_call(const struct point *point)
{
    return point->kind == POINT_TRACEPOINT && strcmp(point->provider, SYSTEM_CALL_SYSTEM) == 0;
}

enum argument_kind { ARGUMENT_EXPRESSION, ARGUMENT_RAW, ARGUMENT_VARS, ARGUMENT_PARAMS };

struct argument {
    enum argument_kind kind;
    char *text;               /* as typed */
    char *name;               /* or NULL */
    char *fetch;              /* in the kernel's syntax, or "$vars" or "$params"; else NULL */
    struct syntax *syntax;    /* of an expression, and of "$retval" and "$comm"; else NULL */
    const char *source;       /* the text that the offsets in `syntax` refer to */
    size_t expression_length; /* its length in `text`, starting after the name */
    struct form cast;
    bool is_user;
    bool is_summed; /* a table adds up its values */
};

/* A call's field has this name, followed by the argument's text, if it was recorded as a key. */
#define KEY_FIELD_PREFIX "by "

/* Parses one argument on its own, as for --by. Its expression may contain spaces anywhere. */
struct argument *argument_of_text(const char *text, GError **error);
void argument_free(void *argument);

typedef struct spec {
    char *text;       /* as typed, trimmed */
    char *point_text; /* the part of `text` that is the point */
    char *group, *event;
    struct point point;
    GPtrArray *arguments; /* struct argument */
} Spec;

/* An error has a span, which marks its position in the text. */
struct spec *spec_parse(const char *text, GError **error);
void spec_free(struct spec *spec);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Spec, spec_free)
/* Returns a canonical spelling, which parses to the same spec. */
char *spec_print(const struct spec *spec);
/* Returns a function's name, in quotes if it would otherwise not parse as that name. */
char *spec_quote_name(const char *name);

/* Turns text into a C identifier of at most `most_length` characters. The caller frees it. */
char *identifier_from(const char *text, size_t most_length);

/*
 * Parses the argument of -L. The only detail that the point can have is an offset. `last` is
 * UINT_MAX if the range runs to the end.
 */
struct spec *line_range_parse(const char *text, unsigned *first, unsigned *last, GError **error);

struct probe_line {
    unsigned number;
    char *text;
};

/*
 * Returns the lines (struct probe_line) of a probe file, without comments and empty lines. The
 * array owns their text.
 */
GArray *probe_file_parse(const char *contents, size_t size, GError **error);
GArray *probe_file_read(const char *path, GError **error);
