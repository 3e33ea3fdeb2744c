/* Chooses fentry and fexit programs in place of kprobes, which cost several times as much. */
#pragma once

#include "../compile/emit_probe.h"

/* Sets `fentry` in each struct probe, or in none. The arena owns what they point to. */
void fentry_choose_probes(struct host *host, struct arena *arena, const GPtrArray *probes);
