/* A return probe replaces the return address, which some code cannot bear. */
#pragma once

#include "resolve/plan.h"

/* These two complete "it ...", for the function that starts at `entry`, or are NULL. */

/* Why it has no return to its caller that any probe could see. */
const char *why_no_return(struct image *image, uint64_t entry, const char *name);
/* Why a return probe on it is sure to harm the target. */
const char *return_probe_danger(struct image *image, uint64_t entry, const char *name);

/* Warns, once, of what a return probe risks in a program. */
void warn_of_return_probe(const struct site *site, struct diagnostics *diagnostics);
