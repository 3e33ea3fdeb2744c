/* Calls that pass a function the address of something in the caller's own stack frame. */
#pragma once

#include "binary/code.h"

struct frame_argument {
    uint64_t call;        /* the address of the call instruction */
    uint64_t computed_at; /* that of the instruction that puts the address in its register */
    unsigned base;        /* the stack pointer or the frame pointer */
    int64_t offset;
};

/*
 * The direct calls (struct frame_argument) that pass such an address in the register `number` to
 * the function at `entry`. Only the first few calls are examined. The caller frees the array.
 */
GArray *frame_arguments_of(struct binary *binary, uint64_t entry, unsigned number);
