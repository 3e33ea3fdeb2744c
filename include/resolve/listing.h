/* From a probe that the kernel lists back to the source. */
#pragma once

#include "resolve/target.h"

/* What the kernel tells of a probe. */
struct existing_probe {
    struct target_request target;
    const char
        *symbol;     /* in the kernel, what `offset` counts from; NULL if the address is hidden */
    uint64_t offset; /* in a program, into its file */
    bool is_return;
    const char *event; /* without its group */
    const char *text;  /* its address, as listed */
};

struct probe_origin {
    struct image *image; /* NULL if the probe's file is gone */
    uint64_t address;
    const char *function; /* NULL if unknown */
    const char *file;
    unsigned line; /* in the file, or 0 */
    char *point;   /* as a spec: "getname_flags:73@fs/namei.c" */
};

/* The caller frees `point`. */
struct probe_origin probe_origin_of(struct targets *targets, const struct existing_probe *probe);
