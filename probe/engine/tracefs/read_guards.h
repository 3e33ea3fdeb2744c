/*
 * Telling a number that was read from one that was not.
 *
 * When the kernel cannot read a number, it records 0 or whatever its buffer last held. Only a
 * string gets a mark. So the number's memory is read again by fetches of strings, its guards.
 */
#pragma once

#include "tracefs/event_format.h"

enum { NO_SLOT = -1 };

enum guard_method {
    /* The first and last bytes are read as strings, which works on every kernel. */
    GUARD_BY_STRING,
    /*
     * The memory is read as a pointer on the way to a string, on a kernel that marks a broken
     * chain. That reads no further than the number, and tells a zero in user memory from a fault.
     */
    GUARD_BY_CHAIN,
};

/* The guards of one slot, as slots themselves. */
struct guard {
    int first, last; /* NO_SLOT if there is none */
    bool either_will_do;
};

typedef struct guards Guards;

/*
 * `fetches` has each slot's "FETCH:TYPE", and gains those of the guards. `fallible` has the slots
 * (int) whose reads can fail. Returns NULL, with *too_long set to a slot, if a guard will not fit.
 */
struct guards *guards_add(enum guard_method method, GPtrArray *fetches, const GArray *fallible,
                          int *too_long);
void guards_free(struct guards *guards);

/* Whether the slot holds what was in memory. */
bool guards_pass(const struct guards *guards, int slot, const struct format_field *slots,
                 struct bytes record);
/*
 * Where the record's room for strings ends, if they have used it all up; else NULL. The kernel
 * reserves none for a program's string that is too long, which then gets what was meant for others.
 */
const char *guards_exhausted_room(const struct guards *guards, const struct format_field *slots,
                                  struct bytes record);
