/* The functions that a jump through a program's GOT may reach in the recorded process. */
#pragma once

#include "resolve/target.h"

struct code_address {
    const struct target *target;
    uint64_t address;
};

/*
 * Each struct code_address that the slot may hold, or NULL if that cannot be known. It takes every
 * definition of a name and every implementation of an IFUNC, since the loader chooses among them
 * only at run time. It looks in the files that are loaded with `root`, where the call began.
 */
GArray *got_slot_destinations(const struct target *target, uint64_t slot,
                              const struct target *root);
