/*
 * Emits the probes of a wait_plan. A wait is a span, keyed by its thread's id or by its goroutine
 * and process. It lets the probes that fire in other tasks recognize the waits that are wanted.
 */
#pragma once

#include "emit_probe.h"

static inline bool wait_needs_open_span(const struct wait_probe *wait)
{
    return wait->has_span && (wait->step == WAIT_WOKEN || wait->step == WAIT_ENDS);
}

static inline bool probe_needs_waiting_thread(const struct probe *probe)
{
    const struct wait_probe *wait = probe->watch.wait;
    return wait && !wait->is_of_goroutine && wait_needs_open_span(wait);
}

static inline struct span_key key_of_waiting_thread(int tid)
{
    return (struct span_key){.words = {tid}, .kind = (uint32_t)SPAN_OF_WAIT};
}

/*
 * Jumps to `leave` if the probe needs a waiting thread, and its subject is not one. Such a program
 * runs at every context switch or wakeup on the machine, so this comes before anything that CPUs
 * share. It uses the stack that the scope test will.
 */
void emit_waiting_thread_test(struct assembly *code, struct host *host, const struct probe *probe,
                              struct label leave);
/* Jumps to `done` unless the hit is one of the probe's step. */
void emit_wait_test(struct emitter *emitter, const struct wait_probe *wait, struct label done);
/* Opens, finds or closes the wait's span. It jumps to `done` if there is no hit to deliver. */
void emit_wait_step(struct emitter *emitter, const struct wait_probe *wait, struct label done);
