/*
 * Finds when a parameter reaches the single location that the debug information gives for it. The
 * line table marks the end of the prologue, but too early with sanitizers, profiling and realigned
 * frames. So the stores are found in the function's first instructions.
 */
#pragma once

#include "../instances_private.h"
#include "binary/code.h"

static inline uint64_t function_entry(const struct place *place)
{
    return place->instance->function->entry;
}

struct arrival {
    uint64_t address; /* the first address at which the parameter is in its location */
    uint64_t end;     /* the last such address, if a register that it needs is reused; else 0 */
    bool is_never;    /* the function stores nothing on its stack */
    bool is_certain;  /* false if no instruction was seen to store it */
};

/*
 * Returns false unless the variable is a parameter of an out-of-line function, with a single
 * location that the prologue sets up.
 */
bool find_arrival(struct debug_info *info, const struct place *place,
                  const struct variable *variable, struct arrival *arrival);
bool has_arrived(const struct place *place, struct arrival arrival);
/* Whether a parameter in this piece of memory was put there by the caller. */
bool is_in_callers_frame(struct debug_info *info, uint64_t address, const struct piece *piece);
/* Returns a piece's offset in the caller's frame, or a negative number if it is elsewhere. */
int64_t offset_in_callers_frame(struct debug_info *info, uint64_t address,
                                const struct piece *piece);
/* The same for the memory that an instruction accesses, or takes the address of. */
int64_t offset_used_in_callers_frame(struct debug_info *info, const struct instruction *at);
/* Whether the function's frame base is right at every address, even in the prologue. */
bool has_exact_frame_base(Dwarf_Die function);
