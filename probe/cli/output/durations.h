/* Lengths of time, as users write and read them. */
#pragma once

#include "base/base.h"

/* The value of --min-time. */
bool duration_parse(const char *value, uint64_t *nanoseconds, GError **error);
/* In 11 columns. */
void append_duration(GString *line, uint64_t nanoseconds);
