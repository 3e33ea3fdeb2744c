/* The running kernel's memory, through /proc/kcore. */
#pragma once

#include "base/base.h"

typedef struct core_memory CoreMemory;

/* Under lockdown, or without CONFIG_PROC_KCORE, nothing can be read from it. */
struct core_memory *core_memory_open(void);
void core_memory_close(struct core_memory *memory);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CoreMemory, core_memory_close)

/* Returns how many bytes it has read. */
size_t core_memory_read(const struct core_memory *memory, uint64_t address, uint8_t *bytes,
                        size_t size);
