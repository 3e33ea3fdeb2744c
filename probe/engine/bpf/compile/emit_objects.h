/* Emits the steps of `follow`, which keeps a span open for each object. */
#pragma once

#include "emit_probe.h"

/*
 * Applies the probe's condition too. It falls through, with the workspace's `object` filled in, if
 * the hit is to be delivered.
 */
void emit_object_step(struct emitter *emitter, const struct probe *probe, struct label done);
