/* A timer on each CPU that runs a BPF program, to sample whatever is running there. */
#pragma once

#include "base/base.h"

/* This is just over a millisecond, so that it does not keep step with a periodic workload. */
enum { CPU_CLOCK_PERIOD_NANOSECONDS = 1003009 };

/* Appends a descriptor (int) for each online CPU to `timers`. Closing one stops that timer. */
bool cpu_clock_start(int program, GArray *timers, GError **error);
