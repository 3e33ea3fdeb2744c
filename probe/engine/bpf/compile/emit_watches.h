/*
 * Emits the steps of `watch`. Only user space can set a watchpoint, so a probe asks for one through
 * a struct watch_slot, and runtime/watchpoints.c answers.
 */
#pragma once

#include "emit_probe.h"

/* Falls through, with the workspace's `object` filled in, if the trap is for a watched object. */
void emit_trap(struct emitter *emitter, const struct probe *probe, struct label done);
/* Begins or ends watches. The probe's inputs must be in the record. */
void emit_watch_step(struct emitter *emitter, const struct probe *probe, struct label done);
