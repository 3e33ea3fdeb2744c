/* The parts of a probe that pair the hits of the `span` command. */
#pragma once

#include "emit_probe.h"

/* Adds the stack to the record, and stores that in a span in place of delivering it. */
void emit_opening(struct emitter *emitter, const struct probe *probe, struct label done);
/* Closes the hit's span before any input is read. It falls through only if the span was open. */
void emit_closing(struct emitter *emitter, const struct probe *probe, struct label done);
