/*
 * Errors are GErrors. cprobe's own may also have a span, which marks a position in the user's
 * input, and a hint on what to try.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define CPROBE_ERROR cprobe_error_quark()
GQuark cprobe_error_quark(void);

enum diagnostic_code {
    ERROR_FAILED,
    ERROR_USAGE,
    ERROR_NOT_FOUND,   /* there is no such probe point */
    ERROR_REFUSED,     /* the point exists, but cannot be probed */
    ERROR_NO_VARIABLE, /* no such name in scope */
    ERROR_AMBIGUOUS,
    /*
     * For the next four codes, the message is the rest of a sentence that begins "it ". The planner
     * later puts the value's name in front.
     */
    ERROR_UNAVAILABLE,   /* the name exists, but has no readable value at this address */
    ERROR_NEEDS_TRACE,   /* a recording could capture it, but a probe made by --add cannot */
    ERROR_NEEDS_BPF,     /* a recording could, but not with the tracefs engine */
    ERROR_NEEDS_TRACEFS, /* only the tracefs engine could capture it */
    ERROR_NO_DEBUG_INFO, /* none was found, as opposed to being unreadable */
    ERROR_NO_SOURCE,     /* no source file was found, in the same sense */

    WARNING_MISSED_HITS, /* something that was asked for will not be seen */
    WARNING_EXTRA_HITS,  /* something that was not asked for will be seen */
    WARNING_OMITTED_VALUE,
    WARNING_OTHER_TARGET, /* a name was found in a target other than the first one searched */
    WARNING_WRONG_BUILD,
    WARNING_SIDE_EFFECT, /* on the target, or on other people's tracing */
};

/* A position in text that the user wrote. */
struct span {
    const char *text; /* NULL if there is no such text */
    size_t offset;
};

/* Sets the error, and evaluates to false. */
#define FAIL(error, code, ...) (g_set_error(error, CPROBE_ERROR, code, __VA_ARGS__), false)
/* Sets the error, and evaluates to NULL. */
#define FAIL_NULL(error, code, ...) (g_set_error(error, CPROBE_ERROR, code, __VA_ARGS__), NULL)

/* These three add to an error that has just been set. They copy their strings. */
void error_set_span(GError **error, struct span span);
/* `hint` is a sentence, or NULL. */
void error_set_hint(GError **error, const char *hint);
void error_extend_hint(GError **error, const char *sentence);
/* Sets the error with a hint, and evaluates to false. */
#define FAIL_WITH_HINT(error, code, hint, ...)                                                     \
    (g_set_error(error, CPROBE_ERROR, code, __VA_ARGS__), error_set_hint(error, hint), false)

struct span error_span(const GError *error);
const char *error_hint(const GError *error);
/* Returns the message followed by the hint. The caller frees it. */
char *error_text(const GError *error);

static inline bool error_is(const GError *error, enum diagnostic_code code)
{
    return error && error->domain == CPROBE_ERROR && error->code == (int)code;
}

/* Moves `cause` into `error`, and returns false. */
static inline bool error_pass(GError **error, GError **cause)
{
    g_propagate_error(error, g_steal_pointer(cause));
    return false;
}
