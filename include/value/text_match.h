/* Comparing a text, of which only the start may be known, with a literal or a glob. */
#pragma once

#include "value/expr.h"

/* Sets 1 or 0. False if the result depends on the part of the text that was cut off. */
bool text_match(const struct text_test *test, struct text_subject subject, uint64_t *result);
size_t text_pattern_length(const struct text_test *test);
/* The length of a glob's first part: a character, which may be escaped, a wildcard, or a set. */
size_t glob_part_length(const char *glob);
/* Whether the first part, which is no star, matches the byte. */
bool glob_part_matches(const char *glob, char byte);
/* The length of the glob's start that has no wildcard. */
size_t glob_plain_length(const char *glob);
/* Whether it is a literal, perhaps followed by one star. */
bool glob_is_prefix(const char *glob);
