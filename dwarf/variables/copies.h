/*
 * Follows straight-line code, and records which bytes of the registers and of the stack are copies
 * of what a function was passed. Vector registers are not followed.
 */
#pragma once

#include "../debug_info_private.h"
#include "binary/arch.h"
#include "binary/code.h"
#include "value/location.h"

/*
 * A byte's rank is its index in the sequence of the argument registers, followed by the stack
 * arguments.
 */
enum { RANKS_PER_WORD = sizeof(uint64_t), FIRST_STACK_RANK = 8 * RANKS_PER_WORD };

enum copy_kind {
    COPY_ABSENT,  /* nothing is known to have been put there */
    COPY_FOREIGN, /* a constant, or anything else that was not passed */
    COPY_CHANGED, /* it was computed from that byte's register alone */
    COPY_EXACT,
};

struct copy {
    enum copy_kind kind;
    unsigned rank;
};

/*
 * The state before one instruction. A "position" is a stack address as an offset from the canonical
 * frame address, so positions from 0 up are in the caller's frame.
 */
typedef struct copies Copies;

/* Starts the analysis before an instruction of `code`, which must outlive the result. */
Copies *copies_new(struct debug_info *info, const struct code *code, uint64_t address);
void copies_free(Copies *copies);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Copies, copies_free)

/* Advances to the address. Returns false if a branch or a jump target stops it earlier. */
bool copies_advance(Copies *copies, uint64_t address);

struct copy copy_in_register(const Copies *copies, unsigned number, unsigned index);
struct copy copy_on_stack(const Copies *copies, int64_t position);
/* Returns what the first store put at the position, if that came before any untracked write. */
struct copy copy_first_stored(const Copies *copies, int64_t position);
/* False unless the expression is a register plus an offset, and points into the stack. */
bool copies_find_position(const Copies *copies, const struct expr *address, int64_t *position);
/*
 * Finds the current location of `count` bytes of one word, starting at this rank. Returns false if
 * they are lost.
 */
bool copies_find_holder(const Copies *copies, unsigned rank, unsigned count, struct piece *holder);
/* Whether the code has stored to this byte, and has read no stack but what it wrote itself. */
bool copies_have_written(const Copies *copies, int64_t position);
