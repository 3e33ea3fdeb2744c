/* Go's internal calling convention, from Go 1.18 on. */
#pragma once

#include "binary/arch.h"
#include "value/debug_source.h"

/* Appends each scalar (struct value) of a value. False if it can never be in registers. */
bool go_list_scalars(struct value value, GArray *scalars);
uint64_t go_alignment_of(const struct type *type);
/*
 * Returns a parameter's location at the function's entry. The prototype must list all parameters.
 */
struct location go_parameter(const struct arch *arch, struct arena *trees,
                             const struct prototype *prototype, unsigned index);
/* Whether the prototype's argument frame has the size that the runtime records for the function. */
bool go_frame_fits(struct binary *binary, struct arena *trees, uint64_t entry,
                   const struct prototype *prototype);
