/* The running kernel's instructions, as /proc/kcore has them. */
#pragma once

#include "binary/running_code.h"
#include "kernel/core_memory.h"

typedef struct kernel_code {
    struct running_code *code; /* the functions that `why` hooks count as watched */
    struct core_memory *memory;
    const GArray *functions;
} KernelCode;

/* The struct kernel_functions must have their result types, and outlive the result. */
struct kernel_code *kernel_code_open(const GArray *functions);
void kernel_code_close(struct kernel_code *kernel);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KernelCode, kernel_code_close)
