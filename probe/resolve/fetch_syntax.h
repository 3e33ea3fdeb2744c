/*
 * Translates the kernel's fetch argument syntax into an expression tree, so that a BPF program can
 * read the same value.
 */
#pragma once

#include "resolve/site.h"

/* Returns NULL for a fetch that only the kernel can interpret. */
const struct expr *expr_of_fetch(const struct site *site, const char *text, unsigned size);
