/* Prints the rows of `slow` as text. */
#pragma once

#include "analyze/time_profile.h"
#include "view_context.h"

/* Appends a time with about three digits, as in "241 ms". */
void append_rounded_time(GString *text, uint64_t nanoseconds);
/* Rows that differ only in the kernel, in their causes or outside the function are joined. */
void print_time_rows(const struct view_context *context, const struct time_group *group);
