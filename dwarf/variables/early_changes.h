/*
 * Optimized code mixes its body into its prologue. A probe that waits for one parameter to be
 * stored may find that another has been changed, or that the first value in a slot is already a new
 * one. So the instructions up to the probe are followed, to see what is still a copy of an
 * argument.
 */
#pragma once

#include "value/debug_source.h"

/*
 * Marks as missing the pieces that may no longer hold the passed value. `place` must be where a
 * probe on the entry goes.
 */
struct location without_early_changes(const struct place *place, const struct variable *parameter,
                                      struct location location);
/*
 * Keeps only the pieces that are plainly in a register or in memory. A constant or a formula in a
 * location list may be the result of an assignment to the parameter.
 */
struct location without_formulas(struct arena *trees, struct location location);
/*
 * Whether the function's body has, by this place, written to non-stack memory that a parameter may
 * point to.
 */
bool body_has_written_memory(const struct place *place);
