/*
 * Groups failed system calls, and chooses the one that most likely stopped the program.
 *
 * That is its last failure, except that programs routinely try things that fail: they search for
 * files, ask whether a stream is a terminal, and poll. They do so even on the way out, as when the
 * C library looks for a translation of the error message.
 */
#pragma once

#include "base/table.h"
#include "stream/failure.h"

/* The failures that differ only in their task and time. */
struct failure_group {
    struct row row;
    /* These three are those of its first failure. */
    struct failure failure;
    struct origin origin;
    const struct stack *stack;
    uint64_t latest_time;
};

/* The table lasts as long as the arena. */
struct table *failure_groups_new(struct arena *arena);
/* Takes the hits that are failures, and ignores other events. It always wants more. */
bool failure_groups_take(void *groups, const struct event *event);
/* Returns an array that borrows the groups, in the order of their latest failures. */
GPtrArray *failure_groups_list(const struct table *groups);

struct culprit {
    const struct failure *failure; /* NULL if no failure's origin is known */
    bool is_last;
};

/* The culprit is the latest of the failures that have the highest rank. */
struct culprit failure_groups_culprit(const struct table *groups);
unsigned failure_rank(const char *syscall, unsigned error, uint64_t repeats);
