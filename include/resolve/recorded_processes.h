#pragma once

#include "resolve/target.h"

/* The running processes (int) that a recording watches, as in the options; or NULL. */
const GArray *targets_recorded_pids(const struct targets *targets);
