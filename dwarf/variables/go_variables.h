/* Go's DWARF misplaces the parts of a variable, and older versions leave out parameters. */
#pragma once

#include "value/debug_source.h"

/* The calling convention's place for a parameter at the entry, and else what can be trusted of the
 * described location. */
struct location go_variable_location(const struct place *place, const struct variable *variable,
                                     struct location described);
/* Adds a generic function's hidden dictionary, or else notes whether parameters are left out. */
void go_complete_prototype(const struct instance *function, struct prototype *prototype);
/* Whether it is where a Go function's parameters are still as they were passed. */
bool is_at_go_entry(const struct place *place);
/* Whether the compiler made up this name of a parameter, which may be NULL. */
bool is_unnamed_in_go(const char *name);
