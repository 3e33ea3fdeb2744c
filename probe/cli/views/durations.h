/* Lengths of time and times of day, as results show them. */
#pragma once

#include "base/base.h"

/* It takes 11 columns. */
void append_duration(GString *line, uint64_t nanoseconds);
/* Prints the heading of a period of --interval, which ended at this local time. */
void print_clock(uint64_t seconds);
