/* Data flow analysis of registers at the points where a function's paths join. */
#pragma once

#include "binary/arch.h"
#include "binary/code.h"

/* Whether control reaches the instruction both by falling through and by a jump. */
bool code_joins_at(const struct code *code, const struct instruction *instruction);
/*
 * Whether a jump to `join` can deliver, in one of `registers` (REGISTER_BITs), a definition that
 * the fall-through path cannot. The values that the caller passes at `entry` count as definitions.
 */
bool code_jumps_bring_other_values(const struct arch *arch, const struct code *code, uint64_t entry,
                                   const struct instruction *join, uint64_t registers);
