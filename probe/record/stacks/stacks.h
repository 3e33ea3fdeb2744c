/* Builds a sample's call stack from the kernel's call chain and a copy of the user stack. */
#pragma once

#include "../hits/binding.h"
#include "return_addresses.h"
#include "unwinder.h"

struct stack_reader {
    struct symbolizer *symbolizer;
    GArray *frames; /* struct frame: the result */
    struct span_table *return_addresses;
    struct stack_flaws flaws;
    unsigned most_chain;     /* kernel.perf_event_max_stack; 0 until it is needed */
    bool kernel_adds_caller; /* detected from the samples */
};

/* Returns the reader's frames, innermost first. */
const GArray *stack_read(struct stack_reader *reader, const struct sample *sample,
                         const struct binding *binding, struct task *task);
/* Reports why some stacks may lack frames. Call it at the end of a recording. */
void stack_reader_report(const struct stack_reader *reader, struct diagnostics *diagnostics);
