/*
 * If an object is passed by its address, and that address goes on the stack, LLVM describes the
 * slot as if it held the object. The calling convention tells the two apart. Rust does not record
 * its convention, so there the other parameters and the code have to tell.
 */
#pragma once

#include "value/debug_source.h"

/* The parameter's true location, given the one that is described. */
struct location follow_passed_address(const struct place *place, const struct variable *variable,
                                      struct location described);
