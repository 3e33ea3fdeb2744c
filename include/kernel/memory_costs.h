/* Estimates, in bytes, of what the running kernel allocates for each kind of tracing object. */
#pragma once

#include "kernel/bpf.h"

/* These are rounded up from the sizes of the kernel's structures and their tracefs files. */
enum { PROBE_BYTES = 1 << 10, TRACE_EVENT_BYTES = 16 << 10, PERF_EVENT_BYTES = 2 << 10 };

/* Returns the size of the map when all its entries are in use. */
size_t bpf_map_bytes(const struct bpf_map_request *request);
size_t bpf_program_bytes(const struct bpf_program_request *request);

/* A kretprobe preallocates a pool, with one instance for each call that may be in progress. */
struct return_pool_cost {
    size_t fixed_bytes, instance_bytes;
};

struct return_pool_cost return_pool_cost(void);

/* The function graph tracer gives each task a shadow stack of return addresses. */
size_t shadow_stacks_bytes(void);
/* These return the size of a multi-kprobe link on the entries or returns of that many functions. */
size_t entry_hooks_bytes(size_t functions);
size_t return_hooks_bytes(size_t functions);
/* Whether the open calls under return hooks come from a pool, and not from each task's own stack.
 */
bool return_hooks_use_pool(void);
