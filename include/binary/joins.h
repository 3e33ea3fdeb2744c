/* What can be said of registers where a function's paths join. */
#pragma once

#include "binary/arch.h"
#include "binary/code.h"

/* Whether control reaches the instruction both from the one before it and by a jump. */
bool code_joins_at(const struct code *code, const struct instruction *instruction);
/*
 * Whether a jump to `join` can bring one of the REGISTER_BITs from a write that running on into
 * `join` cannot. The caller of the function, which starts at `entry`, counts as a write.
 */
bool code_jumps_bring_other_values(const struct arch *arch, const struct code *code, uint64_t entry,
                                   const struct instruction *join, uint64_t registers);
