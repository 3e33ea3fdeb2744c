/* Call frame information: where a frame is, and how to get from it to its caller's. */
#pragma once

#include "binary/arch.h"
#include "dwarf/debug_info.h"
#include "value/expr.h"

/* The canonical frame address, which is the caller's stack pointer; NULL if it is not described. */
const struct expr *frame_address_at(struct debug_info *info, uint64_t address);
const struct expr *frame_address_at_entry(struct debug_info *info);
/*
 * Returns the address unchanged, unless the unwind table describes a frame there that is only
 * pushed later. It then returns the address after that push.
 */
uint64_t frame_after_early_push(struct debug_info *info, uint64_t address);
/* The return address as seen from the address; NULL if there is none or it is not described. */
const struct expr *frame_return_address_at(struct debug_info *info, uint64_t address);
/* Finds the range of addresses that have the same unwind rules as this one. */
bool frame_row_at(struct debug_info *info, uint64_t address, struct range *row);
/* Whether a row of the unwind table starts here, with the stack as it is just after a call. */
bool frame_is_entry(struct debug_info *info, uint64_t address);
/* Whether the tables say that this code is reached some other way than by a call. */
bool frame_denies_call(struct debug_info *info, uint64_t address);
/* Whether this is the code that a signal handler returns to. */
bool frame_is_signal_return(struct debug_info *info, uint64_t address);

struct unwind_step {
    uint64_t registers[MOST_REGISTERS];
    uint64_t known_registers;
    bool was_interrupted; /* by a signal, so the program counter is not a return address */
};

/*
 * Computes the caller's registers from a frame at a link address. Returns false at the end of the
 * stack.
 */
bool frame_unwind(struct debug_info *info, uint64_t address, const struct machine_state *state,
                  struct unwind_step *caller);
