/* From an address back to functions, files and lines. */
#pragma once

#include "resolve/image.h"

/* Its texts belong to the image. */
struct code_frame {
    const char *function; /* NULL if unknown */
    const char *file;     /* NULL if unknown */
    unsigned line;
    bool is_inlined;
};

/* The struct code_frames of a link address, innermost first; never none. */
GArray *code_frames_at(struct image *image, uint64_t address);
/* "getname_flags.part.0+111", for the caller to free. */
char *address_label(struct image *image, uint64_t address);
