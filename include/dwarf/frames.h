/* Call frame information: where a frame is, and how to get from it to its caller's. */
#pragma once

#include "binary/arch.h"
#include "dwarf/debug_info.h"
#include "value/expr.h"

/* The canonical frame address, which is the caller's stack pointer; NULL if it is not described. */
const struct expr *frame_address_at(struct debug_info *info, uint64_t address);
const struct expr *frame_address_at_entry(struct debug_info *info);
/* The address itself, unless the tables describe a frame there that is only pushed later. Then it
 * is the address after that push. */
uint64_t frame_after_early_push(struct debug_info *info, uint64_t address);
/* The return address as seen from the address; NULL if there is none or it is not described. */
const struct expr *frame_return_address_at(struct debug_info *info, uint64_t address);
/* The addresses that share their rules with this one. */
bool frame_row_at(struct debug_info *info, uint64_t address, struct range *row);
/* Whether a row starts here with the stack as a call leaves it. */
bool frame_is_entry(struct debug_info *info, uint64_t address);
/* Whether the tables say that this code is reached some other way than by a call. */
bool frame_denies_call(struct debug_info *info, uint64_t address);
/* Whether this is the code that a signal handler returns to. */
bool frame_is_signal_return(struct debug_info *info, uint64_t address);

struct unwind_step {
    uint64_t registers[MOST_REGISTERS];
    uint64_t known_registers;
    bool was_interrupted; /* by a signal, so that the program counter is no return address */
};

/* The caller's registers, given a frame at a link address. False at the end of the stack. */
bool frame_unwind(struct debug_info *info, uint64_t address, const struct machine_state *state,
                  struct unwind_step *caller);
