/* Unwinds a user stack one frame at a time, from the copy in a sample. */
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
    struct unwind_step step; /* the current frame */
    struct stack_copy copy;  /* the stack that the current frame is on */
    unsigned asked_bytes;
    enum stack_flaw flaw; /* why the latest step failed; none at the outermost frame */
    bool has_left_stack;  /* A signal handler ran on an alternate stack. */
    bool has_guessed;     /* The latest step used the frame pointer, for lack of tables. */

    /* For a Go thread whose other stack was copied too. */
    bool has_go_stack;
    struct go_stack_header go;
    struct stack_copy other_copy;
};

/* The registers to sample, in perf's numbering. */
uint64_t stack_sample_registers(void);

/* The unwinder starts at the sample's own frame. The sample must have registers. */
struct unwinder unwinder_of(const struct sample *sample, unsigned asked_bytes);
/* Each of these steps out of the current frame, or returns false and sets `flaw`. */
bool unwinder_step(struct unwinder *unwinder, const struct located_code *code);
/* This is for a function that has not changed the stack since it was called. */
bool unwinder_step_from_entry(struct unwinder *unwinder);
