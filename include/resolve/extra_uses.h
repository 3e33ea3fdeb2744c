/*
 * Which events have an extra argument, such as a table's key. Each spec is planned by itself, so
 * only at the end is it known whether a name is missing from some events or from all.
 */
#pragma once

#include "base/diagnostics.h"

/* Zero is one that no event has been asked for. */
struct extra_use {
    bool is_known;      /* in some event */
    GError *trouble;    /* why the first of the others lacks it */
    GPtrArray *lacking; /* char *: their names */
};

void extra_use_note_lack(struct extra_use *use, const char *event, const GError *trouble);
/* Warns of the events that lack it, or fails if all do. `text` is the argument as it was written.
 */
bool extra_use_check(const struct extra_use *use, const char *text, struct diagnostics *diagnostics,
                     GError **error);
void extra_use_clear(void *use);
