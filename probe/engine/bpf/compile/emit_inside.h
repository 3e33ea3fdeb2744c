/*
 * Emits --inside. The edges of a call (inside_plan.h) keep one span open while a thread or
 * goroutine is in its outermost call of the functions, and the other probes test for that span.
 *
 * A thread's span is keyed by its task's address, and the task tracker closes it at the latest when
 * the task is freed. A kernel function's span is also keyed by the interrupt level. A goroutine's
 * span is keyed by its process and its struct g, so it follows the goroutine to other threads.
 */
#pragma once

#include "emit_probe.h"

/* Jumps to `outside`, or marks the record, if the probe is restricted and no call is open. It
 * clobbers the span key. */
void emit_inside_test(struct emitter *emitter, const struct probe *probe, struct label outside);
/* Opens or closes the span, as the probe's edge says. It jumps to `done` unless there is a hit. */
void emit_call_edge(struct emitter *emitter, const struct probe *probe, struct label done);

/*
 * These two are for the task tracker's programs, where R6 holds the new or the freed task. A child
 * process inherits its parent's stack, and so its open call. R7 holds the clone flags.
 */
void emit_call_inheritance(struct assembly *code, struct host *host,
                           const struct inside_plan *plan);
void emit_call_cleanup(struct assembly *code);
