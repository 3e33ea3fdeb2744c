/* A text in either kind of quotes, with C's escapes. Each function takes it with its quotes. */
#pragma once

#include "base/base.h"

/* Both quotes count. 0 if there is no quote at `text`, or it is not closed. */
size_t literal_length(const char *text);
/* The bytes that it stands for, which may include zeros. */
GString *literal_bytes(const char *literal, GError **error);
/* The same as a pattern for fnmatch(), in which whatever was escaped is no wildcard. */
GString *literal_glob(const char *literal, GError **error);
