/* Durations as users write them, such as 10ms and 1.5s. */
#pragma once

#include "base/base.h"

enum { DURATION_UNIT_COUNT = 4 };

struct duration_unit {
    const char *name;
    uint64_t nanoseconds;
};

/* The units are in order from the shortest to the longest. */
extern const struct duration_unit duration_units[DURATION_UNIT_COUNT];

/* Parses a duration at the start of the text. Returns its length, or 0 if there is none. */
size_t duration_read(const char *text, uint64_t *nanoseconds);
/* Parses a whole option's value: a duration, minutes or hours, or a bare number of seconds. */
bool duration_parse_option(const char *text, uint64_t *nanoseconds);
