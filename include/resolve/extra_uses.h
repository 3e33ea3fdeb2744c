/* Tracks which events have an extra argument, such as a table's key. Each spec is planned
 * separately, so it is known only at the end whether a name is missing from some events or from
 * all. */
#pragma once

#include "base/diagnostics.h"

/* A zeroed struct means that no event has been checked yet. */
struct extra_use {
    bool is_known;      /* at least one event has it */
    GError *trouble;    /* the error from the first event that lacks it */
    GPtrArray *lacking; /* char *: the names of the events that lack it */
};

void extra_use_note_lack(struct extra_use *use, const char *event, const GError *trouble);
/* Warns about the events that lack the argument, or fails if all do. `text` is the argument as it
 * was written. */
bool extra_use_check(const struct extra_use *use, const char *text, struct diagnostics *diagnostics,
                     GError **error);
void extra_use_clear(void *use);
