/*
 * String literals in single or double quotes, with C's escapes. Each function takes the literal
 * with its quotes.
 */
#pragma once

#include "base/base.h"

/* Returns the length including both quotes, or 0 if `text` does not start with a closed literal. */
size_t literal_length(const char *text);
/* Returns the bytes that the literal stands for, which may include zeros. */
GString *literal_bytes(const char *literal, GError **error);
/*
 * Returns the literal as a pattern for fnmatch(), in which an escaped character is not a wildcard.
 */
GString *literal_glob(const char *literal, GError **error);
