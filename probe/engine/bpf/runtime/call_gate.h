/*
 * A function set's gate in user space, fed with every call and return of the recorded tasks.
 *
 * The kernel does not tell when an fprobe event has no room to follow a call. So this keeps each
 * thread's open calls, and counts those that end without a return.
 */
#pragma once

#include "engine/function_set.h"

struct hooked_call {
    int thread;
    uint64_t address; /* of the hook, at or just after its function's start */
    uint64_t frame;   /* the stack pointer at the entry */
    bool can_sleep;   /* so it is on the task's own stack */
    bool is_return;
};

struct gate_verdict {
    bool passes;
    uint64_t cookie;
    unsigned missed_returns; /* of calls that had ended before this */
};

struct call_gate *call_gate_new(const struct function_set *set);
void call_gate_free(struct call_gate *gate);

/* With GATE_ERRORS all returns pass that are not an interrupt's, which is more than BPF lets by. */
struct gate_verdict call_gate_take(struct call_gate *gate, struct hooked_call call);
void call_gate_forget_thread(struct call_gate *gate, int thread);
void call_gate_forget_all(struct call_gate *gate);
