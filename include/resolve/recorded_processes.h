/* Gives access to the processes that a set of targets was created for. */
#pragma once

#include "resolve/target.h"

/* Returns `recorded_pids` from the target options: the traced processes (int), or NULL. */
const GArray *targets_recorded_pids(const struct targets *targets);
