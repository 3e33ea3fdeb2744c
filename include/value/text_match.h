/* Compares a string, which may be truncated, with a literal or a glob. */
#pragma once

#include "value/expr.h"

/* Sets `result` to 1 or 0. Returns false if the result depends on the truncated part. */
bool text_match(const struct text_test *test, struct text_subject subject, uint64_t *result);
size_t text_pattern_length(const struct text_test *test);
/*
 * Returns the length of a glob's first part: a character (perhaps escaped), a wildcard, or a set.
 */
size_t glob_part_length(const char *glob);
/* Returns whether the glob's first part, which must not be '*', matches the byte. */
bool glob_part_matches(const char *glob, char byte);
/* Returns the length of the glob's prefix that has no wildcard or escape. */
size_t glob_plain_length(const char *glob);
/* Returns whether the glob is a literal, optionally followed by one '*'. */
bool glob_is_prefix(const char *glob);
