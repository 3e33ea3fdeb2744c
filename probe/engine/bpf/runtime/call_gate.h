/*
 * Implements a function set's gate in user space, for the fprobe fallback. It is given every entry
 * and return in the recorded tasks.
 *
 * The kernel does not report when an fprobe event's pool of open calls is exhausted. So this tracks
 * each thread's open calls, and counts those that end without a return.
 */
#pragma once

#include "engine/function_set.h"

struct hooked_call {
    int thread;
    uint64_t address; /* The hook's address, at or just after the start of its function. */
    uint64_t frame;   /* The stack pointer at the function's entry. */
    bool can_sleep;   /* If this is true, the call is on the task's own stack. */
    bool is_return;
};

struct gate_verdict {
    bool passes;
    uint64_t cookie;
    unsigned missed_returns; /* The missed returns of calls that ended before this hit. */
};

struct call_gate *call_gate_new(const struct function_set *set);
void call_gate_free(struct call_gate *gate);

/*
 * With GATE_ERRORS, every return outside an interrupt passes. That is more than the BPF gate
 * passes.
 */
struct gate_verdict call_gate_take(struct call_gate *gate, struct hooked_call call);
void call_gate_forget_thread(struct call_gate *gate, int thread);
void call_gate_forget_all(struct call_gate *gate);
