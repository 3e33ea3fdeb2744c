/* Symbolizes an address: finds its functions, files and lines. */
#pragma once

#include "resolve/image.h"
#include "value/code_frame.h"

/*
 * Returns the struct code_frames at a link address, innermost first. There is always at least one.
 */
GArray *code_frames_at(struct image *image, uint64_t address);
/* Returns a label such as "getname_flags.part.0+111". The caller frees it. */
char *address_label(struct image *image, uint64_t address);
