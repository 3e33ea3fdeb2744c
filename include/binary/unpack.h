/* Compression that libelf does not know, or knows only in its newest versions. */
#pragma once

#include "base/bytes.h"

#include <gelf.h>

/*
 * These return the decompressed data, which the caller frees, or NULL if it is damaged or too
 * large.
 */
GBytes *unpack_xz(struct bytes packed);
GBytes *unpack_zstd(struct bytes packed);

bool is_zstd(struct bytes start);
bool has_zstd_sections(Elf *elf);

/* These two return the descriptor of a memfd, or -1. */
int memory_file_of(struct bytes contents);
/* Copies a 64-bit ELF file, and decompresses its sections. No section may be truncated. */
int memory_file_with_plain_sections(Elf *elf);
