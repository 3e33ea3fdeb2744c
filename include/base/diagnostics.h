/* What there is to tell the user besides the results. Only probe/cli prints it. */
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

/* These two borrow from the error. */
struct diagnostic diagnostic_of_error(const GError *error);
struct diagnostic diagnostic_of_skip(const GError *refusal);
/* As one line, such as "Warning: MESSAGE HINT", for the caller to free. */
char *diagnostic_text(const struct diagnostic *diagnostic);

/* A list that owns its texts. */
typedef struct diagnostics {
    GArray *list; /* struct diagnostic, oldest first */
    GStringChunk *texts;
    GHashTable *messages; /* those in the list */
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
/* Drops all but the first `count`. */
void diagnostics_truncate(struct diagnostics *diagnostics, unsigned count);
