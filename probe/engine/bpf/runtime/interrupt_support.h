/* Detects whether the BPF programs can recognize interrupts. See interrupt_level.h. */
#pragma once

#include "../compile/emit_probe.h"

/* Sets the host's `preempt_count`, if one of the struct probes needs it and the kernel allows it.
 */
void interrupt_support_find(struct host *host, const GPtrArray *probes,
                            const struct attachment *attachment);
