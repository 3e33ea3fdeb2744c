/*
 * Finds where a program finishes unwinding its stack: for longjmp, an exception, a Rust panic, or
 * Go's recover and Goexit. A probe there learns which calls have ended without a return.
 */
#pragma once

#include "binary/go_frames.h"
#include "resolve/target.h"

struct landing {
    const struct target *target;
    uint64_t address;
    /* The stack pointer with which execution resumes. In Go it is relative to the stack's top. */
    const struct expr *stack_pointer;
};

/* Returns the struct landings in all the files that are loaded together with the target. */
GArray *landings_of_threads(const struct target *target);
/* Returns the struct landings in a Go program's runtime. */
GArray *landings_of_goroutines(const struct target *target, const struct go_thread_layout *layout);
