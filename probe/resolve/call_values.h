/* The values that a call passes and returns, going by the calling convention. */
#pragma once

#include "resolve/site.h"

/* The site must have an instance. */
struct value value_of_result(const struct site *site);
/* The parameter in a call's Nth word, from 1, which is what $argN reads. False if that is unsure.
 */
bool value_of_argument(const struct site *site, unsigned number, struct value *value);
