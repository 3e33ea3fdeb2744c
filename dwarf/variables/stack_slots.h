/*
 * If an object is passed by address, and that address goes on the stack, LLVM describes the slot as
 * if it held the object. The calling convention distinguishes the two cases. Rust does not record
 * its convention, so for Rust the other parameters and the code decide.
 */
#pragma once

#include "value/debug_source.h"

/* Whether the slot this far into the caller's frame is known to hold a parameter's address. */
bool slot_holds_address(const struct instance *function, const struct type *type, int64_t offset);
/* Returns the parameter's true location, given the described one. */
struct location follow_passed_address(const struct place *place, const struct variable *variable,
                                      struct location described);
