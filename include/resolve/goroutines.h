/* Identifies goroutines and their frames. A goroutine migrates between threads, and the runtime
 * moves its stack, so neither a thread id nor a stack address identifies it. */
#pragma once

#include "binary/arch.h"
#include "binary/go_frames.h"
#include "resolve/site.h"

/* Returns a capture that identifies the site's goroutine. It is the goroutine's id or, without
 * debug information, its address in hex. The capture has no `expr` if the code is not Go. */
struct capture capture_of_goroutine(const struct site *site);
/* Returns a frame address that is constant during the call. In Go it is relative to the stack
 * top. */
const struct expr *steady_frame(const struct site *site, const struct expr *frame);
/* Returns the thread layout of the Go program in which a probe in `target` will fire, or NULL.
 * `target` may be NULL. */
const struct go_thread_layout *go_threads_at(struct targets *targets, const struct target *target);

/* Returns NULL unless the site is in Go. */
const struct expr *is_on_goroutine_stack(const struct site *site, const struct expr *address);

/* Returns where the goroutine's register is among those that the kernel saves. */
static inline int32_t saved_goroutine_offset(const struct arch *arch)
{
    return (int32_t)(arch->saved_registers[arch->go.goroutine_register] * sizeof(uint64_t));
}

/* What it takes to find a thread's goroutine from any probe, even one in the kernel. */
struct go_runtime {
    const struct target *target;
    struct go_thread_layout layout;
    int64_t id_offset; /* of a goroutine's number in its struct g; -1 without debug information */
};

/* Returns the workload's Go program, or NULL. */
const struct target *go_program_of_workload(struct targets *targets);
/* `follower` names the command or option in the error. */
bool go_runtime_of(const struct target *target, const char *follower, struct go_runtime *runtime,
                   GError **error);
/* Returns the address of the current thread's goroutine, even on the system stack; or 0. */
const struct expr *goroutine_of_thread(const struct go_runtime *runtime);
/* Turns such an address into the value that capture_of_goroutine() gives. 0 stays 0. */
const struct expr *goroutine_identity(const struct go_runtime *runtime, const struct expr *address);
/*
 * Returns the addresses (uint64_t) in `caller` that call a function whose name begins with
 * `callee`, and can be probed. The caller frees the array.
 */
GArray *go_runtime_calls(const struct target *target, const char *caller, const char *callee);
