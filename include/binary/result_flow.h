/* Whether a caller can pass on what a call has returned to it. */
#pragma once

#include "binary/arch.h"

/* Code that is in no file, such as the running kernel's. */
struct code_reader {
    const struct arch *arch;
    /* Returns how many bytes it has read. */
    size_t (*read)(void *state, uint64_t address, uint8_t *bytes, size_t size);
    void *state;
};

/*
 * False only if the code at the return address drops this result: on every path that the result
 * allows, nothing made of it is returned, stored or given to a call, and some path returns another
 * value. A compiler that knows the callee's one error returns that as a constant.
 */
bool result_may_be_passed_on(const struct code_reader *reader, uint64_t return_address,
                             int32_t result);
