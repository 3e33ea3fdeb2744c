/*
 * Detects numbers that the kernel failed to read.
 *
 * When a fetch of a number faults, the kernel records 0 or stale bytes. It marks only strings as
 * failed. So each number's memory is read again by string fetches, which are called its guards.
 */
#pragma once

#include "tracefs/event_format.h"

enum { NO_SLOT = -1 };

enum guard_method {
    /* The first and last bytes are read as strings, which works on every kernel. */
    GUARD_BY_STRING,
    /*
     * The memory is read as a pointer in a chain that ends in a string. This needs a kernel that
     * marks a failed dereference. It reads no further than the number, and distinguishes a zero in
     * user memory from a fault.
     */
    GUARD_BY_CHAIN,
};

/* The slots that guard another slot. */
struct guard {
    int first, last; /* NO_SLOT if there is none */
    bool needs_only_one;
};

typedef struct guards Guards;

/*
 * `fetches` has each slot's "FETCH:TYPE", and the guards are appended to it. `fallible` has the
 * slots (int) whose reads can fail. If a guard's fetch is too long, this returns NULL and sets
 * *too_long to the guarded slot.
 */
struct guards *guards_add(enum guard_method method, GPtrArray *fetches, const GArray *fallible,
                          int *too_long);
void guards_free(struct guards *guards);

/* Whether the slot holds what was in memory. */
bool guards_pass(const struct guards *guards, int slot, const struct format_field *slots,
                 struct bytes record);
/*
 * Returns the end of the record's string area if the strings have filled it; otherwise NULL. The
 * kernel reserves no space for a user string that is too long, and that string then takes the space
 * of the others.
 */
const char *guards_full_string_area_end(const struct guards *guards,
                                        const struct format_field *slots, struct bytes record);
