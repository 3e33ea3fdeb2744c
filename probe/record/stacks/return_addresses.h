/* The return addresses that the kernel's return probes have replaced, for repairing stacks. */
#pragma once

#include "../hits/thread_spans.h"

struct replaced_address {
    struct open_span span; /* Its key is the frame. */
    uint64_t return_address;
};

struct span_table *return_addresses_new(void);
/* Returns false if the kernel places no return probe, because the call is too deep. */
bool return_addresses_save(struct span_table *table, const struct origin *origin, uint64_t frame,
                           uint64_t return_address);
/* Forgets the thread's calls whose frames lie below this one, and returns the innermost left. */
const struct replaced_address *return_addresses_unwind(struct span_table *table,
                                                       const struct origin *origin, uint64_t frame);
/* A forked child has its parent's replaced addresses, and an exit or an exec ends them. */
void return_addresses_note(struct span_table *table, const struct task_note *note);
