/* Locates a call's arguments and result by the calling convention. */
#pragma once

#include "base/diagnostics.h"
#include "resolve/site.h"

/* Returns the value of $retval. The site must have an instance. */
struct value value_of_result(const struct site *site);
/*
 * Gets the parameter that $argN reads: the one in the call's Nth argument word, counting from 1.
 * Returns false if it is not certain which parameter that is.
 */
bool value_of_argument(const struct site *site, unsigned number, struct value *value);
/* Adds a note that $duration is misleading if the function only creates a future or a coroutine. */
void note_if_call_only_starts_work(const struct site *site, struct diagnostics *diagnostics);
