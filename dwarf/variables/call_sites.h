/*
 * If a clone has lost a parameter, gcc describes the argument's value at each of the clone's call
 * sites.
 */
#pragma once

#include "value/debug_source.h"

/* False unless every call of the function is described as passing the same constant or address. */
bool find_argument_of_all_calls(const struct instance *function, const struct variable *parameter,
                                struct location *location);
