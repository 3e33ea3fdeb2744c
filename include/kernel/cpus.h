/* The machine's CPUs. A virtual machine often has far more possible ones than are online. */
#pragma once

#include "base/base.h"

/* The kernel sizes its per-CPU data for these. */
unsigned possible_cpus(void);
unsigned online_cpus(void);
bool cpu_is_online(unsigned cpu);
