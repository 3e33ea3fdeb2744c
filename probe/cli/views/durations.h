/* Lengths of time, as results show them. */
#pragma once

#include "base/base.h"

/* It takes 11 columns. */
void append_duration(GString *line, uint64_t nanoseconds);
