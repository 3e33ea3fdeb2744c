/*
 * Finding every instruction at which a call of a program's function ends.
 *
 * Besides its own `ret` instructions, these are the exits of each function that it jumps to, in its
 * own file or in a library. Where a jump cannot be followed, the jump itself is the last that is
 * seen of the call.
 */
#pragma once

#include "resolve/site.h"

struct call_exit {
    const struct target *target;
    uint64_t address;
    enum exit_kind kind;
    bool is_shared; /* calls of other functions pass it too */
    /* Some call may have no hit of its own at any exit, as when tail calls lead back to the entry.
     */
    bool may_miss_calls;
};

/* The struct call_exits. ERROR_REFUSED completes "it ...", if its own code cannot be covered. */
GArray *call_exits_find(const struct target *target, uint64_t entry, GError **error);
