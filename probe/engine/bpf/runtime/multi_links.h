/*
 * Programs that hang on a link of their own, and not on tracefs's probes. Placing a uprobe through
 * tracefs takes time in proportion to those that are there already.
 */
#pragma once

#include "../compile/program_packing.h"

/* Sets `is_linked` in the struct probes for which that is both safe and worth it. */
void links_choose_probes(const GPtrArray *probes, const struct attachment *attachment);
/* Enters in the budget what the links of the struct probes will take. */
bool links_take_memory(const GPtrArray *probes, struct memory_budget *budget, GError **error);
/* What its program must be loaded for; 0 if the probe is one of tracefs's. */
unsigned link_attach_type(const struct probe *probe);
/* The link's descriptor, or -1. */
int link_program(const struct program *program, int descriptor, const struct attachment *attachment,
                 GError **error);
