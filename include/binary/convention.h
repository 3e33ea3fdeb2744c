/* Where a call puts its parameters and its result. No debug information says that. */
#pragma once

#include "binary/arch.h"
#include "value/debug_source.h"

/* Just after the return. It is missing, with a reason, if a probe cannot read it there. */
struct location convention_result(const struct arch *arch, struct arena *trees,
                                  const struct type *type, enum language language);
/* At the entry of a C function. False if it is on the stack, or that cannot be told for sure. */
bool convention_parameter(const struct arch *arch, struct arena *trees,
                          const struct prototype *prototype, unsigned index,
                          struct location *location);
/* Whether parameters 0 to `index` each take one word, so that the last is in word `index`. */
bool convention_is_word_for_word(const struct prototype *prototype, unsigned index);
/* Such a parameter that comes after those in registers, at the entry. False for any other. */
bool convention_stack_parameter(const struct arch *arch, struct arena *trees,
                                const struct prototype *prototype, unsigned index,
                                struct location *location);
