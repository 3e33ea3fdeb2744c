/* Errors travel as GError. One of ours may also say where in the user's text, and what to try. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define CPROBE_ERROR cprobe_error_quark()
GQuark cprobe_error_quark(void);

enum diagnostic_code {
    ERROR_FAILED,
    ERROR_USAGE,
    ERROR_NOT_FOUND,   /* no such place */
    ERROR_REFUSED,     /* the place exists, but takes no probe */
    ERROR_NO_VARIABLE, /* no such name in scope */
    ERROR_AMBIGUOUS,
    /* The messages of these four complete "it ...", until a plan has said what "it" is. */
    ERROR_UNAVAILABLE,   /* the name exists, but has no readable value at this address */
    ERROR_NEEDS_TRACE,   /* a recording could capture it, but a probe that is added cannot */
    ERROR_NEEDS_BPF,     /* a recording could, but not with the tracefs engine */
    ERROR_NEEDS_TRACEFS, /* and the reverse */
    ERROR_NO_DEBUG_INFO, /* none was found, as opposed to some that cannot be read */
    ERROR_NO_SOURCE,     /* likewise */

    WARNING_MISSED_HITS, /* something that was asked for will not be seen */
    WARNING_EXTRA_HITS,  /* something that was not asked for will be */
    WARNING_OMITTED_VALUE,
    WARNING_OTHER_TARGET, /* a name was found where it was not first looked for */
    WARNING_WRONG_BUILD,
    WARNING_SIDE_EFFECT, /* on the target, or on other people's tracing */
};

/* Where in something that the user wrote. */
struct span {
    const char *text; /* NULL if there is no such text */
    size_t offset;
};

/* Sets the error and is false. */
#define FAIL(error, code, ...) (g_set_error(error, CPROBE_ERROR, code, __VA_ARGS__), false)
/* Sets the error and is NULL. */
#define FAIL_NULL(error, code, ...) (g_set_error(error, CPROBE_ERROR, code, __VA_ARGS__), NULL)

/* These two add to an error that has just been set, and copy what they are given. */
void error_set_span(GError **error, struct span span);
/* `hint` is a sentence, or NULL. */
void error_set_hint(GError **error, const char *hint);
/* Sets the error with a hint, and is false. */
#define FAIL_WITH_HINT(error, code, hint, ...)                                                     \
    (g_set_error(error, CPROBE_ERROR, code, __VA_ARGS__), error_set_hint(error, hint), false)

struct span error_span(const GError *error);
const char *error_hint(const GError *error);
/* The message and the hint, for the caller to free. */
char *error_text(const GError *error);

static inline bool error_is(const GError *error, enum diagnostic_code code)
{
    return error && error->domain == CPROBE_ERROR && error->code == (int)code;
}

/* Hands `cause` over to the caller, and is false. */
static inline bool error_pass(GError **error, GError **cause)
{
    g_propagate_error(error, g_steal_pointer(cause));
    return false;
}
