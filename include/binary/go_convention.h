/* Go's internal calling convention, from Go 1.18 on. */
#pragma once

#include "binary/arch.h"
#include "value/debug_source.h"

/* Appends each scalar (struct value) of a value. False if it can never be in registers. */
bool go_list_scalars(struct value value, GArray *scalars);
uint64_t go_alignment_of(const struct type *type);
/* At the function's entry, if the prototype has all of its parameters. */
struct location go_parameter(const struct arch *arch, struct arena *trees,
                             const struct prototype *prototype, unsigned index);
/* Whether a prototype takes as much room on the stack as the runtime has recorded for a function.
 */
bool go_frame_fits(struct binary *binary, struct arena *trees, uint64_t entry,
                   const struct prototype *prototype);
