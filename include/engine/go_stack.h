/*
 * A Go thread has a system stack and a goroutine's stack (see binary/go_frames.h). This describes a
 * copy of the one that the thread is not running on.
 */
#pragma once

#include <stdint.h>

/*
 * The copied bytes follow this header. Each stack pointer is the one that was saved when the thread
 * last left that stack.
 */
struct go_stack_header {
    uint64_t address; /* Where the copied bytes came from. */
    uint64_t system_stack_pointer, goroutine_stack_pointer;
    uint64_t is_on_goroutine; /* If this is set, the copy is of the system stack. */
};
