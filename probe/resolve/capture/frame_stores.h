/* Finds the parts of an object in a stack frame that some path through a function never writes. */
#pragma once

#include "resolve/image.h"

/* The memory at a register plus an offset. */
struct stack_slot {
    unsigned base;
    int64_t offset;
    uint64_t size;
};

struct frame_object {
    struct stack_slot slot;
    uint64_t described_at; /* the code address at which the slot's base register is evaluated */
    bool may_be_indexed;
    /* Any instruction that takes the object's address may write it, except the one here; or 0. */
    uint64_t harmless_reference;
};

/*
 * The object is divided into at most 64 equal parts. The result has a bit for each part that some
 * path from `entry` to `address` does not write. It is 0 if the instructions do not show that.
 */
uint64_t frame_object_unwritten_parts(struct image *image, const struct frame_object *object,
                                      uint64_t entry, uint64_t address);
/* Returns a bit for each part of the object that `slot` overlaps. */
uint64_t frame_object_parts_in(const struct frame_object *object, struct stack_slot slot);
