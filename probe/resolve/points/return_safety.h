/* Finds the functions that a return probe would break, because it replaces the return address. */
#pragma once

#include "resolve/plan.h"

/* The next two functions examine the function that starts at `entry`. They return a phrase to put
 * after its name, or NULL if there is no obstacle. */

/* Returns why the function has no return to its caller that any probe could see. */
const char *why_no_return(struct image *image, uint64_t entry, const char *name);
/* Returns why a return probe on the function is certain to harm the target. */
const char *return_probe_danger(struct image *image, uint64_t entry, const char *name);

/* Warns once about the risk of a return probe in a program. */
void warn_of_return_probe(const struct site *site, struct diagnostics *diagnostics);
