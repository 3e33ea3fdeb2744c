/* Writes a site in the syntax of kprobe_events and uprobe_events. The caller frees each string. */
#pragma once

#include "fetch.h"
#include "resolve/plan.h"

static inline enum probe_kind probe_kind_of(const struct target *target)
{
    return target_is_program(target) ? PROBE_USER : PROBE_KERNEL;
}

/* Returns " NAME=FETCH:TYPE" for each capture that has a fetch. */
char *site_arguments_text(const struct kernel_features *features, const struct site *site);
/* Whether the plan's definitions depend on the kernel's `file_offset_factor`. */
bool plan_uses_file_offsets(const struct plan *plan);
