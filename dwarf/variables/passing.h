/* The calling convention fills in and corrects what DWARF says of C and C++ parameters. */
#pragma once

#include "described_parameters.h"

/*
 * gcc does not mark a function of another calling convention, so this infers it from the
 * parameters' locations.
 */
enum convention convention_by_parameters(const struct instance *function,
                                         const struct prototype *prototype);
/*
 * Finds where the caller has put a parameter, at the function's entry. gcc may give a small struct
 * no location, or a stack slot that it then optimizes away. Returns false if the location is not
 * certain.
 */
bool find_passed_parameter(const struct instance *function, const struct variable *variable,
                           struct location *location);
/* False if no caller can have put the parameter in the registers of this location. */
bool may_be_passed_in(const struct instance *function, const struct variable *variable,
                      struct location described);
/*
 * An optimized clang function has call site information. Rust gives no sign, so it always counts as
 * optimized.
 */
bool llvm_may_have_optimized(const struct instance *function);
