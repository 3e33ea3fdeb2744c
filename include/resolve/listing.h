/* From a probe that the kernel lists, or any address, back to the source. */
#pragma once

#include "resolve/target.h"

struct code_frame {
    const char *function; /* NULL if unknown */
    const char *file;     /* NULL if unknown */
    unsigned line;
    bool is_inlined;
};

/* The code_frames of a link address, innermost first; never empty. */
GArray *code_frames_at(struct image *image, uint64_t address);

struct probe_origin {
    struct image *image; /* NULL if the probe's file is gone */
    uint64_t address;
    const char *function; /* NULL if unknown */
    const char *file;
    unsigned line; /* in the file, or 0 */
    char *point;   /* as a spec: "getname_flags:73@fs/namei.c" */
};

/* The caller frees `point`. */
struct probe_origin probe_origin_of(struct targets *targets, const struct probe_site *site);
