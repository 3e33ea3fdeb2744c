/*
 * Without optimization, rustc spills the address of a large parameter in the prologue. Its location
 * list names that slot only from the next basic block on, which is past the prologue's end.
 */
#pragma once

#include "value/debug_source.h"

/* For a parameter that has no location at the end of the prologue. */
bool find_spilled_address(const struct place *place, const struct variable *variable,
                          struct location *location);
