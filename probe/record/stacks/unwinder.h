/* Stepping from a frame of a program to its caller's, in the stack that a sample has copied. */
#pragma once

#include "dwarf/frames.h"
#include "engine/go_stack.h"
#include "stack_flaws.h"
#include "symbolizer.h"

struct stack_copy {
    uint64_t address;
    struct bytes bytes;
};

struct unwinder {
    const struct arch *arch;
    struct unwind_step step; /* the frame in hand */
    struct stack_copy copy;  /* of the stack that it is on */
    unsigned asked_bytes;
    enum stack_flaw flaw; /* why the latest step failed; none at the outermost frame */
    bool has_left_stack;  /* a signal's handler ran on a stack of its own */
    bool has_guessed;     /* the latest step went by the frame pointer, for lack of tables */

    /* For a Go thread whose other stack was copied too. */
    bool has_go_stack;
    struct go_stack_header go;
    struct stack_copy other_copy;
};

/* The registers to sample, in perf's numbering. */
uint64_t stack_sample_registers(void);

/* It starts at the sample's own frame. The sample must have registers. */
struct unwinder unwinder_of(const struct sample *sample, unsigned asked_bytes);
/* Each of these steps out of the frame in hand, or is false and sets `flaw`. */
bool unwinder_step(struct unwinder *unwinder, const struct located_code *code);
/* For a frame that has the stack as a call leaves it. */
bool unwinder_step_from_entry(struct unwinder *unwinder);
