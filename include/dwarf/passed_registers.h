/* A probe that stands for a function's entry may be after the prologue, which moves registers. */
#pragma once

#include "value/debug_source.h"

/* Where the value that a register had at the entry is, at such a place. NULL if it is gone. */
const struct expr *passed_register_at(const struct place *place, unsigned number);
