#pragma once

#include "tracee.h"

/* Returns the flags that the thread's fork or clone amounts to. */
uint64_t thread_clone_flags(const struct stopped_thread *thread);
