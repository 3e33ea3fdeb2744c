/*
 * Chooses the windows of one function. Control enters a window only at its start, and a fault
 * in it can be made to look like one there.
 */
#pragma once

#include "binary/entrances.h"
#include "resolve/image.h"

enum { JUMP_BYTES = 5, SHORT_JUMP_BYTES = 2 };

enum window_kind {
    WINDOW_OF_JUMP,
    /* It ends with a call, so it is replaced by a call, which leaves the same return address. */
    WINDOW_OF_CALL,
    /* It is too small for a jump, so a short jump leads to one in the spare bytes of another. */
    WINDOW_OF_SHORT_JUMP,
    /* It is one instruction that only other windows lead to, so it needs no patch. */
    WINDOW_OF_COPY,
};

struct window {
    enum window_kind kind;
    unsigned first, count; /* its instructions, by their indexes */
    struct range bytes;    /* It may end in padding. */
    unsigned used_bytes;
    uint64_t jump_address;
};

/* An instruction has a site to patch, or is one that must not move. */
enum instruction_role { ROLE_IS_FREE, ROLE_IS_SITE, ROLE_IS_PINNED };

struct window_request {
    struct image *image;
    const struct code *code;
    const enum instruction_role *roles; /* by index */
    const struct entrances *entrances;
    bool has_all_entrances;
};

/* Returns the struct windows, which cover as many of the sites as possible. */
GArray *windows_choose(const struct window_request *request);
