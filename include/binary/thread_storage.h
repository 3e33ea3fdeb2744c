/* Where a program's thread-local variables are. */
#pragma once

#include "binary/binary.h"
#include "value/expr.h"

/*
 * Returns the start of the current thread's TLS block for this binary, or NULL if it cannot be
 * found.
 */
const struct expr *thread_storage_block(struct binary *binary, struct arena *trees);
/* Finds a variable's offset in that block from its symbol. */
bool thread_storage_offset(struct binary *binary, const char *name, uint64_t *offset);
/*
 * Finds a static variable's offset, given also the base name of its source file. Returns false
 * unless exactly one symbol matches.
 */
bool thread_storage_static_offset(const struct elf_file *file, const char *source, const char *name,
                                  uint64_t *offset);
