/* Emits code that copies the inputs of a stage into the record, and the stage into a span. */
#pragma once

#include "emit_spans.h"

/* `end` is the offset at which the space for strings ends. */
void emit_input(struct emitter *emitter, const struct stage *stage, const struct input *input,
                unsigned end);
/* Opens a span whose value is the stage. `size` is a cell in the stage, which gets its size. */
void emit_stage_span(struct emitter *emitter, const struct span_request *span,
                     const struct stage *stage, struct cell size, struct label full);
