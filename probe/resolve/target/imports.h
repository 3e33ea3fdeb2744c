/* Finds the functions that a jump through a program's GOT may reach in the recorded process. */
#pragma once

#include "resolve/target.h"

struct code_address {
    const struct target *target;
    uint64_t address;
};

/*
 * Returns each struct code_address that the slot may hold, or NULL if that cannot be known. The
 * result has every definition of the name and every implementation of an IFUNC, since the loader
 * chooses among them only at run time. It searches the files that are loaded with `root`, the
 * target in which the call began.
 */
GArray *got_slot_destinations(const struct target *target, uint64_t slot,
                              const struct target *root);
