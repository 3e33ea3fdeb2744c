/* Inflating a file's compressed DWARF, faster than libdw would. */
#pragma once

#include "base/arena.h"
#include "base/bytes.h"

#include <gelf.h>

/*
 * The contents are allocated in the arena. A damaged section is left as it is, for libdw to report.
 */
void inflate_debug_sections(Elf *elf, struct arena *arena);
