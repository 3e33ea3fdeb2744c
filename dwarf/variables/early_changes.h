/*
 * Optimized code mixes its body into its prologue. A probe that waits for one parameter to be
 * stored may find that another has been changed, or that the first value in a slot is already a new
 * one. So the instructions up to the probe are followed, to see what is still a copy of an
 * argument.
 */
#pragma once

#include "value/debug_source.h"

/* For a place that stands for the entry. The pieces that may not be as passed become missing. */
struct location without_early_changes(const struct place *place, const struct variable *parameter,
                                      struct location location);
/* Leaves the pieces that are simply in a register or in memory. A constant or a formula in a
 * location list may be what an assignment has made of the parameter. */
struct location without_formulas(struct arena *trees, struct location location);
/* Whether the body has written to memory outside the stack by this place, which a parameter may
 * point to. */
bool body_has_written_memory(const struct place *place);
