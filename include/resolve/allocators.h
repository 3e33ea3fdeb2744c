/* The C and C++ allocators of a workload, from symbols and the calling convention alone. */
#pragma once

#include "resolve/plan.h"

/*
 * The struct sites in the workload's program and libraries, which the array owns. A free has the
 * capture "ptr". An allocation is a return, and also has "size", "duration" and perhaps "count".
 */
GArray *allocator_sites_find(struct targets *targets, const struct plan_options *options,
                             const struct capabilities *capabilities, GError **error);
