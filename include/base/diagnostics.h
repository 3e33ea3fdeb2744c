/* Notes, warnings and errors for the user, kept as data. Only probe/cli prints them. */
#pragma once

#include "base/base.h"

enum severity {
    SEVERITY_NOTE,
    SEVERITY_SKIP, /* a site is left out */
    SEVERITY_WARNING,
    SEVERITY_ERROR,
};

struct diagnostic {
    enum severity severity;
    enum diagnostic_code code;
    const char *message;
    const char *hint; /* or NULL */
    struct span span;
};

/* These two results borrow their strings from the error. */
struct diagnostic diagnostic_of_error(const GError *error);
struct diagnostic diagnostic_of_skip(const GError *refusal);
/* Formats a diagnostic as one line, such as "Warning: MESSAGE HINT". The caller frees it. */
char *diagnostic_text(const struct diagnostic *diagnostic);

/* A list of diagnostics, which owns their strings. */
typedef struct diagnostics {
    GArray *list; /* struct diagnostic, oldest first */
    GStringChunk *texts;
    GHashTable *messages; /* the set of messages in the list */
} Diagnostics;

struct diagnostics *diagnostics_new(void);
void diagnostics_free(struct diagnostics *diagnostics);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Diagnostics, diagnostics_free)

void diagnostics_add(struct diagnostics *diagnostics, struct diagnostic diagnostic);
/* Does nothing if the list has that message already. */
void diagnostics_add_once(struct diagnostics *diagnostics, struct diagnostic diagnostic);
/* Adds a warning. `hint` may be NULL. */
G_GNUC_PRINTF(4, 5)
void diagnostics_warn(struct diagnostics *diagnostics, enum diagnostic_code code, const char *hint,
                      const char *format, ...);
/* Drops all but the first `count` diagnostics. */
void diagnostics_truncate(struct diagnostics *diagnostics, unsigned count);

enum { MOST_NAMES_IN_MESSAGE = 8 };
/* Joins the first `most` names, and says how many more there are. The caller frees the text. */
char *names_in_brief(const GPtrArray *names, unsigned most);
