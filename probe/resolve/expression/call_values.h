/* The values that a call passes and returns, going by the calling convention. */
#pragma once

#include "base/diagnostics.h"
#include "resolve/site.h"

/* The site must have an instance. */
struct value value_of_result(const struct site *site);
/* The parameter in a call's Nth word, from 1, which is what $argN reads. False if that is unsure.
 */
bool value_of_argument(const struct site *site, unsigned number, struct value *value);
/* For $duration: notes it if the function only creates a future or a coroutine. */
void note_if_call_only_starts_work(const struct site *site, struct diagnostics *diagnostics);
