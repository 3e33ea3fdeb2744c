/* Turns calls and returns into one tree for each thread, and sums up each function's time. */
#pragma once

#include "analyze/row_order.h"
#include "base/table.h"

struct tree_options {
    unsigned depth;      /* how many levels to show; 0 for all */
    uint64_t least_time; /* in nanoseconds, not counting the overhead */
    bool shows_calls;    /* Otherwise only the events about the recording are passed on. */
    bool joins_leaves;   /* A call with nothing shown inside is passed on as just its return. */
    bool wants_paths;
};

struct function_total {
    /* The row counts the calls and sums their time. A recursive function's inner calls add none. */
    struct row row;
    const char *function;
    uint64_t self;
    uint64_t overhead; /* the part of the row's sum that went to probes */
    /* It has only the calls that were seen to return, and so it may be empty. */
    struct distribution durations;
};

/*
 * The tree lasts as long as the arena. The returns that it gives to `next` have their calls'
 * parameters and their overhead. It ends every open call before it passes on the stream's end.
 */
struct call_tree *call_tree_new(struct arena *arena, struct tree_options options,
                                struct event_sink *next);
bool call_tree_take(void *tree, const struct event *event);

/* How many calls `least_time` has hidden, if it has hidden them all; otherwise 0. */
uint64_t call_tree_count_all_hidden(const struct call_tree *tree);
/*
 * The names of the functions whose time is unknown past a tail call, in an array that borrows them.
 * With a `least_time`, it has only those whose call may have been that long.
 */
GPtrArray *call_tree_untimed_functions(const struct call_tree *tree);
/* Returns an array that borrows the struct function_totals. The usual order is by total time. */
GPtrArray *call_tree_totals(const struct call_tree *tree, enum row_sort sort);

/* The row counts the calls that had these frames (innermost first), and sums their own time. */
typedef void path_visitor(void *state, const GArray *frames, const struct row *row);
void call_tree_each_path(const struct call_tree *tree, path_visitor *visit, void *state);
