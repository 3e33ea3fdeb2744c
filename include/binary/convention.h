/* Where a call puts its parameters and its result. No debug information says that. */
#pragma once

#include "binary/arch.h"
#include "value/debug_source.h"

struct result_query {
    struct binary *binary;
    struct arena *trees;
    const struct instance *function;
    uint64_t
        overwritten; /* REGISTER_BITs, by the time that a probe can save anything of its entry */
};

/*
 * As the function returns. Its location is missing, with
 * a reason, if a probe cannot read it there. What is on Go's stack is as the `ret` itself sees it.
 */
struct value convention_result(const struct result_query *query);
/* Whether a C or C++ function gets the address of a parameter of this type. */
bool convention_passes_address(const struct arch *arch, struct arena *trees,
                               const struct prototype *prototype, const struct type *type);
/* At the entry of a C or C++ function. False if the usual convention has it on the stack, or if
 * its place cannot be told for sure. */
bool convention_parameter(const struct arch *arch, struct arena *trees,
                          const struct prototype *prototype, unsigned index,
                          struct location *location);
/* Whether parameters 0 to `index` each take one word, so that the last is in word `index`. */
bool convention_is_word_for_word(const struct prototype *prototype, unsigned index);
/* Such a parameter that comes after those in registers, at the entry. False for any other. */
bool convention_stack_parameter(const struct arch *arch, struct arena *trees,
                                const struct prototype *prototype, unsigned index,
                                struct location *location);
