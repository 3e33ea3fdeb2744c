/*
 * When does a parameter reach the one place that the debug information gives for it? The line table
 * tells where a prologue ends, but too early under sanitizers, profiling and realigned frames. So
 * the function's first instructions are read for the stores themselves.
 */
#pragma once

#include "../instances_private.h"
#include "binary/code.h"

static inline uint64_t function_entry(const struct place *place)
{
    return place->instance->function->entry;
}

struct arrival {
    uint64_t address; /* the first at which the parameter is there */
    uint64_t end;     /* the last, if a register that the location needs is then reused; else 0 */
    bool is_never;    /* the function stores nothing on its stack */
    bool is_sure;     /* if not, nothing was seen to put it there */
};

/* False but for an out-of-line function's parameter that has one location, which takes a prologue
 * to set up. */
bool find_arrival(struct debug_info *info, const struct place *place,
                  const struct variable *variable, struct arrival *arrival);
bool has_arrived(const struct place *place, struct arrival arrival);
/* Whether a parameter in this piece of memory was put there by the caller. */
bool is_in_callers_frame(struct debug_info *info, uint64_t address, const struct piece *piece);
/* How far into the caller's frame such a piece is; negative for any other. */
int64_t offset_in_callers_frame(struct debug_info *info, uint64_t address,
                                const struct piece *piece);
/* The same for the memory that an instruction uses, or takes the address of. */
int64_t offset_used_in_callers_frame(struct debug_info *info, const struct instruction *at);
/* Whether the function's frame base is right at every address, even in the prologue. */
bool has_exact_frame_base(Dwarf_Die function);
