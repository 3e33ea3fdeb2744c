/*
 * LLVM often describes a parameter only once the function has moved or stored it, and the calling
 * convention is no help where LLVM may have changed the signature, or in Rust. So each byte is
 * traced back, from the first place where it is described to where the caller put it.
 *
 * That first place may already hold a new value, as after `a = b`. A parameter is therefore refused
 * if its bytes are out of order, or if another parameter is traced to the same words.
 */
#pragma once

#include "value/debug_source.h"

/* Finds the argument's location at a place in or just after the prologue. */
bool find_traced_parameter(const struct place *place, const struct variable *variable,
                           struct location *location);
/* Whether the parameter's first location has its members out of order, as after a swap. */
bool parameter_is_reordered(const struct place *place, const struct variable *variable);
/* Returns a register or a slot that holds the entry value of this argument register, or NULL. */
const struct expr *copy_of_passed_register(const struct place *place, unsigned number);
