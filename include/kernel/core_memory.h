/* Reads the running kernel's memory through /proc/kcore. */
#pragma once

#include "base/base.h"

typedef struct core_memory CoreMemory;

/* This never fails. Under lockdown, or without CONFIG_PROC_KCORE, every read returns 0 bytes. */
struct core_memory *core_memory_open(void);
void core_memory_close(struct core_memory *memory);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CoreMemory, core_memory_close)

/* Returns the number of bytes read. */
size_t core_memory_read(const struct core_memory *memory, uint64_t address, uint8_t *bytes,
                        size_t size);
