/*
 * Finds where the call of an inlined copy ends. The copy has no return instruction, so its call
 * ends where control leaves its code for the last time.
 */
#pragma once

#include "resolve/site.h"

/* The instructions of one inlined copy within the enclosing function. */
typedef struct inlined_extent InlinedExtent;

/* `start` is one of the sites at which the copy begins. */
struct inlined_extent *inlined_extent_new(const struct site *start);
void inlined_extent_free(void *extent);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(InlinedExtent, inlined_extent_free)

/* These two add an instruction that the copy's address ranges may lack. */
void inlined_extent_add_start(struct inlined_extent *extent, uint64_t address);
void inlined_extent_add_code(struct inlined_extent *extent, uint64_t address);

struct inlined_end {
    uint64_t address;
    /* The instruction is a return or a tail call. Otherwise it is the first outside the copy. */
    bool leaves_function;
};

/* Returns an array of struct inlined_end. Call it once, after all additions. */
GArray *inlined_extent_ends(struct inlined_extent *extent);
/*
 * Returns the addresses (uint64_t) outside the copy that no direct branch or fall-through reaches,
 * such as exception landing pads and the cases of a jump table. Call it after
 * inlined_extent_ends().
 */
GArray *inlined_extent_indirect_ends(const struct inlined_extent *extent);
