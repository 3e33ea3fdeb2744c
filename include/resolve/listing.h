/* Maps a probe that the kernel lists back to a function and a source line. */
#pragma once

#include "resolve/target.h"

/* A probe as the kernel lists it. */
struct existing_probe {
    struct target_request target;
    /*
     * In the kernel, the symbol that `offset` is relative to. It is NULL if the address is hidden.
     */
    const char *symbol;
    uint64_t offset; /* in a program, a file offset */
    bool is_return;
    const char *event; /* the event's name, without its group */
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
