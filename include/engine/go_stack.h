/* The stack of a Go thread that it is not running on; binary/go_frames.h tells of the two. */
#pragma once

#include <stdint.h>

/* The copy follows this. Each stack pointer is where the thread last left that stack. */
struct go_stack_header {
    uint64_t address; /* of the copy */
    uint64_t system_stack_pointer, goroutine_stack_pointer;
    uint64_t is_on_goroutine; /* so the copy is of the system stack */
};
