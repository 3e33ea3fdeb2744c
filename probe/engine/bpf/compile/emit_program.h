/*
 * Wraps the probes' code in a prologue and an epilogue, to make a whole program. The prologue
 * filters by task, finds the probes for the address, and takes scratch memory.
 */
#pragma once

#include "program_packing.h"

/* Returns the complete code of the `number`th program. */
struct assembly *program_assemble(struct host *host, const struct program *program, unsigned number,
                                  const struct scope *scope);
