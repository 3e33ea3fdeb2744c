/* Comparing a text, of which only the start may be known, with a literal or a glob. */
#pragma once

#include "value/expr.h"

/* Sets 1 or 0. False if the result depends on the part of the text that was cut off. */
bool text_match(const struct text_test *test, struct text_subject subject, uint64_t *result);
/* The length of the glob's start that has no wildcard. */
size_t glob_plain_length(const char *glob);
/* Whether it is a literal, perhaps followed by one star. */
bool glob_is_prefix(const char *glob);
