/*
 * Sums up where the calls of `slow` spent their time, by state, stack and cause.
 *
 * A call's time in each state is measured. So is each wait, but running time is only sampled. The
 * samples of a group are scaled down if they add up to more than it ran. Whatever no stretch
 * explains is unattributed, so the rows of a state always add up to its time.
 */
#pragma once

#include "analyze/row_order.h"
#include "base/table.h"

struct time_row {
    struct row row; /* It counts the stretches, and sums their nanoseconds. */
    enum task_state state;
    const struct stack *stack; /* or NULL */
    bool has_cause;
    struct wait_cause cause;
    /* The cause's task is only the first of several threads or goroutines with its name and pid. */
    bool has_several_tasks;
};

static inline bool time_row_is_unattributed(const struct time_row *row)
{
    return !row->stack && !row->has_cause;
}

struct time_group {
    struct row row;     /* It counts the calls, and sums their durations. */
    struct datum *keys; /* NULL if there are none */
    struct distribution durations;
    uint64_t states[STATE_COUNT];
    uint64_t open; /* the calls that had not ended when the recording did */
    uint64_t cut;  /* the calls that count only up to a gap, or to a tail call */
    struct table *rows;
};

/* `keys` has the struct arguments of --by. The profile lasts as long as the arena. */
struct time_profile *time_profile_new(struct arena *arena, const GPtrArray *keys);
void time_profile_take(struct time_profile *profile, const struct event *event);

/* The remaining functions are for a stream that has ended. */

/* It has all the calls. It has rows only if there are no keys. */
const struct time_group *time_profile_total(const struct time_profile *profile);
/* Returns an array that borrows the struct time_groups. The usual order is by total time. */
GPtrArray *time_profile_groups(const struct time_profile *profile, enum row_sort sort);
/* Returns the struct time_rows, longest first, in an array that borrows what they point to. */
GArray *time_group_rows(const struct time_group *group);
/* The calls of functions that were still open, oldest first. Each event has its `duration`. */
const GArray *time_profile_open_calls(const struct time_profile *profile);
/* Whether some time is unattributed, or is in no group, because a table was full. */
bool time_profile_was_full(const struct time_profile *profile);
