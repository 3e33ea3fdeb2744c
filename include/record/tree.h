/* Calls and returns as one tree for each thread, with the totals that follow from it. */
#pragma once

#include "record/event.h"

enum tree_step_kind {
    TREE_CALL,
    TREE_RETURN,
    TREE_LEAF /* a call and its return, with nothing shown between */
};

enum tree_ending {
    ENDING_RETURNED,
    ENDING_TAIL_CALL,  /* it jumped to code that is not traced */
    ENDING_UNWOUND,    /* by longjmp, an exception, exit or exec: the time is when that was seen */
    ENDING_UNFINISHED, /* the recording ended first */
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
    const struct datum *value; /* NULL for void */
    enum tree_ending ending;
    bool spans_gap;
};

struct tree_options {
    unsigned depth;      /* how many levels to show; 0 for all */
    uint64_t least_time; /* in nanoseconds */
    bool joins_leaves, wants_paths;
    /* Each may be NULL. */
    void (*step)(void *state, const struct tree_step *step);
    void (*gap)(void *state, uint64_t lost);
    bool (*pause)(void *state); /* between batches; false ends the recording */
    void (*started)(void *state);
    void *state;
    uint64_t most_calls; /* 0 for no limit */
};

struct function_total {
    const char *function;
    uint64_t calls, total, self;
};

typedef struct tree Tree;

struct tree *tree_new(const struct tree_options *options);
void tree_free(struct tree *tree);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tree, tree_free)

/* `function` must last as long as the tree, and be the same pointer each time. Fields are numbers.
 */
void tree_call(struct tree *tree, const struct origin *origin, const char *function,
               const struct datum *fields, unsigned field_count);
/* Ends the thread's innermost call. */
void tree_return(struct tree *tree, const struct origin *origin, const struct datum *value,
                 enum tree_ending ending);
/* Records may be missing here. tree_gap() says the same, and how many. */
void tree_break(struct tree *tree);
void tree_gap(struct tree *tree, uint64_t lost);
void tree_start(struct tree *tree);
/* Shows calls that have been waiting to learn whether they are leaves. False ends the recording. */
bool tree_pause(struct tree *tree);
bool tree_is_full(const struct tree *tree);
/* Ends every open call. */
void tree_finish(struct tree *tree);

/* By total time, in which a recursive function's inner calls do not count again. */
GArray *tree_totals(const struct tree *tree);
/* Calls `visit` with each distinct stack (names, outermost first) and its own time. */
void tree_each_path(const struct tree *tree,
                    void (*visit)(const GPtrArray *functions, uint64_t self));
