/*
 * A probe on a function's entry may be placed after the prologue, which moves values between
 * registers.
 */
#pragma once

#include "value/debug_source.h"

/*
 * Returns where the value that a register had at the entry is at this place, or NULL if it is lost.
 */
const struct expr *passed_register_at(const struct place *place, unsigned number);
