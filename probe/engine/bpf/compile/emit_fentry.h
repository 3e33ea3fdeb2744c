/* An fentry or fexit program gets a function's arguments and result, and no other register. */
#pragma once

#include "emit_probe.h"

/* Loads R0 with the register that has this DWARF number, or else jumps to `fail`. */
void emit_fentry_register(struct emitter *emitter, unsigned number, struct label fail);
