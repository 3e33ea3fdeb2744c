#pragma once

#include "program_packing.h"

/* The whole of the `number`th program: what comes before its blocks, and after. */
struct assembly *program_assemble(struct host *host, const struct program *program, unsigned number,
                                  const struct scope *scope);
