/*
 * Counts the machine's CPUs. A virtual machine often has far more possible CPUs than online ones.
 */
#pragma once

#include "base/base.h"

/* The kernel sizes its per-CPU data by the number of possible CPUs. */
unsigned possible_cpus(void);
unsigned online_cpus(void);
bool cpu_is_online(unsigned cpu);
