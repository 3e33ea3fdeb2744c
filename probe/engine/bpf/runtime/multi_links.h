/*
 * Attaches programs by links, instead of to tracefs probes, and chooses those for multi-uprobe and
 * multi-kprobe links. With tracefs, the time to add a uprobe grows with the number that exist
 * already.
 */
#pragma once

#include "../compile/program_packing.h"

/* Sets `is_linked` in the struct probes for which a link is both safe and worthwhile. */
void links_choose_probes(struct host *host, const GPtrArray *probes,
                         const struct attachment *attachment);
/* Charges the budget for the memory of the struct probes' links. */
bool links_take_memory(const GPtrArray *probes, struct memory_budget *budget, GError **error);
/* Returns the attach type to load the probe's program with, or 0 for a tracefs probe. */
unsigned link_attach_type(const struct probe *probe);
/* Returns the link's descriptor, or -1. */
int link_program(struct host *host, const struct program *program, int descriptor,
                 const struct attachment *attachment, GError **error);
