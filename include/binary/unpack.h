/* Compression that libelf does not know, or knows only in its newest versions. */
#pragma once

#include "base/bytes.h"

#include <gelf.h>

/* These return what they unpack, for the caller to free; or NULL if it is damaged or too large. */
GBytes *unpack_xz(struct bytes packed);
GBytes *unpack_zstd(struct bytes packed);

bool is_zstd(struct bytes start);
bool has_zstd_sections(Elf *elf);

/* These two return the descriptor of a file in memory, or -1. */
int memory_file_of(struct bytes contents);
/* A copy of a 64-bit file, whose sections are all whole, with none of them compressed. */
int memory_file_with_plain_sections(Elf *elf);
