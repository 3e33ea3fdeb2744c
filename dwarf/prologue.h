/*
 * When does a parameter reach the one place that the debug information gives for it? The line table
 * tells where a prologue ends, but too early under sanitizers, profiling and realigned frames. So
 * the function's first instructions are read for the stores themselves.
 */
#pragma once

#include "translate.h"

#include "dwarf/code.h"

/* A location that is given once, for the whole of an out-of-line function. */
struct home {
    struct translation context;
    const Dwarf_Op *ops;
    size_t count;
    uint64_t size;
};

struct arrival {
    uint64_t address; /* the first at which the parameter is there */
    uint64_t end;     /* the last, if a register that the location needs is then reused; else 0 */
    bool is_sure;     /* if not, nothing was seen to put it there */
};

struct arrival home_arrival(const struct home *home);
/* Whether a parameter in this piece of memory was put there by the caller. */
bool is_in_callers_frame(struct image *image, uint64_t address, const struct piece *piece);
/* Whether the function's frame base is right at every address, even in the prologue. */
bool has_exact_frame_base(Dwarf_Die function);
/* Whether each call passes from `entry` to `address` exactly once. */
bool is_reached_once(const struct code *code, uint64_t entry, uint64_t address);
