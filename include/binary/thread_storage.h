/* Where a program's thread-local variables are. */
#pragma once

#include "binary/binary.h"
#include "value/expr.h"

/* The start of this thread's copy of the binary's own; NULL if there is no telling. */
const struct expr *thread_storage_block(struct binary *binary, struct arena *trees);
/* A variable's offset in that block, by its symbol. */
bool thread_storage_offset(struct binary *binary, const char *name, uint64_t *offset);
/* The same for a static one, by the base name of its source too. False unless just one matches. */
bool thread_storage_static_offset(const struct elf_file *file, const char *source, const char *name,
                                  uint64_t *offset);
