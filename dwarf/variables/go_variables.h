/* Go's DWARF misplaces the parts of a variable, and older versions leave out parameters. */
#pragma once

#include "value/debug_source.h"

/*
 * Returns the calling convention's location for a parameter at the entry. For anything else, it
 * returns the trustworthy part of the described location.
 */
struct location go_variable_location(const struct place *place, const struct variable *variable,
                                     struct location described);
/* Adds a generic function's hidden dictionary, or else notes whether parameters are left out. */
void go_complete_prototype(const struct instance *function, struct prototype *prototype);
/*
 * Whether the place is a Go function's entry, or just past its stack check, where the parameters
 * are as they were passed.
 */
bool is_at_go_entry(const struct place *place);
/* Whether the compiler generated this parameter name. `name` may be NULL. */
bool is_unnamed_in_go(const char *name);
