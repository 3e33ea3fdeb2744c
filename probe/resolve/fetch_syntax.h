/* What an argument in the kernel's own syntax reads, so that a program can read it too. */
#pragma once

#include "resolve/site.h"

/* NULL for what only the kernel can make sense of. */
const struct expr *expr_of_fetch(const struct site *site, const char *text, unsigned size);
