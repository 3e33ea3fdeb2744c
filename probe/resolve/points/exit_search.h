/* Finds every instruction at which a call of a program's function ends. These are the function's
 * own `ret` instructions, and the exits of each function that it jumps to, in its own file or in a
 * library. If a jump cannot be followed, the jump itself counts as the exit. */
#pragma once

#include "resolve/site.h"

struct call_exit {
    const struct target *target;
    uint64_t address;
    enum exit_kind kind;
    bool is_shared; /* calls of other functions also pass through it */
    /* A call may end without a hit of its own, as when tail calls lead back to the entry. */
    bool may_miss_calls;
};

/* Returns an array of struct call_exit. Fails with ERROR_REFUSED if the function's own code cannot
 * be covered; the message is a phrase to put after the function's name. */
GArray *call_exits_find(const struct target *target, uint64_t entry, GError **error);
