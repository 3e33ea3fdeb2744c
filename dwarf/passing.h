#pragma once

#include "value/debug_source.h"

/*
 * Where the calling convention puts a small structure, at its function's entry. gcc may give such a
 * parameter a place on the stack that it then optimizes away. False if that cannot be told for
 * sure.
 */
bool find_passed_structure(const struct place *entry, const struct variable *variable,
                           struct location *location);
