/* Calls and returns as one tree for each thread, with the totals that follow from it. */
#pragma once

#include "analyze/distribution.h"
#include "base/table.h"
#include "record/call_sink.h"

enum tree_step_kind {
    TREE_CALL,
    TREE_RETURN,
    TREE_LEAF /* a call and its return, with nothing shown between */
};

struct tree_step {
    enum tree_step_kind kind;
    struct origin origin;
    const char *function;
    unsigned depth;
    const struct datum *fields;
    unsigned field_count;
    /* Of a return: */
    uint64_t duration;
    uint64_t overhead;         /* the part of that which is estimated to have gone to probes */
    const struct datum *value; /* NULL for void */
    enum call_ending ending;
    bool spans_gap;
};

struct tree_options {
    unsigned depth;      /* how many levels to show; 0 for all */
    uint64_t least_time; /* in nanoseconds, besides the overhead */
    bool joins_leaves, wants_paths;
    /* Each may be NULL. */
    void (*step)(void *state, const struct tree_step *step);
    void (*gap)(void *state, uint64_t lost);
    void *state;
    uint64_t most_calls; /* 0 for no limit */
};

struct function_total {
    struct row row; /* counts its calls, and sums their time; a recursive function's inner calls add
                       none */
    const char *function;
    uint64_t self;
    uint64_t overhead; /* of the row's sum */
    struct distribution durations;
};

typedef struct tree Tree;

struct tree *tree_new(const struct tree_options *options);
void tree_free(struct tree *tree);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tree, tree_free)

/* What fills it. A pause shows the calls that have been waiting to learn whether they are leaves.
 */
struct call_sink tree_sink(struct tree *tree);
/* Ends every open call. */
void tree_finish(struct tree *tree);

/* How many calls `least_time` has hidden, if it has hidden them all; or else 0. */
uint64_t tree_count_all_hidden(const struct tree *tree);
/*
 * The names of the functions whose time is unknown past a tail call, in an array that borrows them.
 * With a `least_time`, it has only those whose call may have been that long.
 */
GPtrArray *tree_untimed_functions(const struct tree *tree);
/* An array that borrows the struct function_totals, the longest first. */
GPtrArray *tree_totals(const struct tree *tree);
/* Calls `visit` with each distinct stack (names, outermost first) and its own time. */
void tree_each_path(const struct tree *tree,
                    void (*visit)(const GPtrArray *functions, uint64_t self));
