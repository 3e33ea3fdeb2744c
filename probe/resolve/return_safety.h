/* A return probe replaces the return address, which some code cannot bear. */
#pragma once

#include "resolve/plan.h"

/* Why one on the function that starts here would harm the target, or NULL. */
const char *return_probe_danger(struct image *image, uint64_t entry, const char *name);
/* Warns, once, if a return site is in a program whose stack may be unwound or moved. */
void warn_of_unwinding(const struct site *site, struct diagnostics *diagnostics);
/* Why a return probe here could end the program, as a sentence; NULL if there is nothing to fear.
 */
const char *unwinding_danger(const struct site *site);
