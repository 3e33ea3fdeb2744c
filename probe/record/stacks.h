/* A sample's call stack, from the kernel's chain of addresses and a copy of the user's stack. */
#pragma once

#include "binding.h"
#include "record/recording.h"
#include "symbolizer.h"

struct stack_reader {
    struct symbolizer *symbolizer;
    GArray *frames;                  /* struct frame: the result */
    struct recording_result *result; /* where stacks that are cut short are counted */
    bool kernel_adds_caller;         /* learnt from the samples */
};

/* The registers to sample, in perf's numbering. */
uint64_t stack_sample_registers(void);
/* Returns the reader's frames, innermost first. */
const GArray *stack_read(struct stack_reader *reader, const struct sample *sample,
                         const struct binding *binding, struct task *task);
