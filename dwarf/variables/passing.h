/* The calling convention fills in and corrects what DWARF says of C and C++ parameters. */
#pragma once

#include "../files/units.h"

/* What DWARF itself says first of a parameter, if that holds by this place. Nothing is checked. */
struct location parameter_as_described(const struct place *place, const char *name);
struct location parameter_die_as_described(const struct place *place, Dwarf_Die parameter);
/* gcc does not mark a function of another convention, but its parameters give it away. */
enum convention convention_by_parameters(const struct instance *function,
                                         const struct prototype *prototype);
/*
 * Where the caller has put a parameter, at its function's entry. gcc may give a small structure no
 * location, or one on the stack that it then optimizes away. False if that cannot be told for sure.
 */
bool find_passed_parameter(const struct instance *function, const struct variable *variable,
                           struct location *location);
/* False if no caller can have put the parameter in the registers of this location. */
bool may_be_passed_in(const struct instance *function, const struct variable *variable,
                      struct location described);
/* clang tells that by describing its calls. Rust does not tell. */
bool llvm_may_have_optimized(const struct instance *function);
