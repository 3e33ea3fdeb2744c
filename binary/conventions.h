/* Each language's own rules for results, which convention.c chooses among. */
#pragma once

#include "binary/convention.h"

#define RETURNED_IN_FLOAT_REGISTER "is in a floating-point register, which probes cannot read"
#define RETURNED_UNTOLD "is a structure, returned in a way that the debug information does not tell"

struct value go_results(const struct arch *arch, struct arena *trees,
                        const struct prototype *prototype);
/* Of a struct, tuple or enum. False if it goes through memory. */
bool rust_aggregate_result(const struct arch *arch, struct arena *trees, const struct type *type,
                           struct location *location);

/* pieces.c: a location that is put together from its first bit on. */
struct assembled_location {
    GArray *pieces; /* struct piece */
    uint64_t bits;
};

/* The scalar comes next, after any padding. It is in a register, or with -1 in a floating-point
 * one. */
void assemble_scalar(struct assembled_location *whole, struct arena *trees, struct value scalar,
                     int number);
void assemble_piece(struct assembled_location *whole, uint64_t first_bit, struct piece piece);
/* It lets go of the array. */
struct location assembled_finish(struct assembled_location *whole, struct arena *trees);
