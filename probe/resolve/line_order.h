/*
 * gcc merges the like ends of two branches, and keeps the lines of only one. It also leaves a line
 * that has no instructions at the address where other paths join. Either way, a probe on that line
 * fires when another has run. The debug information does not show this, but the source often does:
 * most lines can be reached only from the statement above them.
 */
#pragma once

#include "dwarf/source.h"

/* The first line of the statement above, if in C or C++ nothing else can lead to `line`; else 0. */
unsigned line_only_way_in(const struct source_text *source, unsigned line);
