/*
 * A walk visits the elements of a list, a tree or a hash table. It is a small program of guarded
 * rules over a few variables, which an engine runs in a bounded loop. The setup rules run once. The
 * step rules then run again and again, and each pass that reaches their end yields an element.
 */
#pragma once

#include "value/expr.h"

enum { MOST_WALK_STEPS = 4096 };

enum walk_variable {
    WALK_ROOT,   /* It starts as operand a of the tree that runs the walk. */
    WALK_KEY,    /* It starts as operand b, if there is one. */
    WALK_COUNT,  /* how many elements have been yielded */
    WALK_LENGTH, /* how many the container says that it has */
    WALK_ITEM,   /* the address of the element, or of a map's key */
    WALK_VALUE,  /* the address of a map's value */
    /* The rest are for the rules' own use. */
    WALK_NODE,
    WALK_OTHER,
    WALK_INDEX,
    WALK_SLOT,
    WALK_PHASE,
    WALK_FLAG,
    WALK_VARIABLE_COUNT,
};

enum walk_action {
    WALK_SET,
    WALK_SKIP, /* ends this step without an element */
    WALK_END,  /* there are no more elements */
    WALK_FAIL, /* the container is being changed, or is damaged */
};

/* Its trees have only constants, variables and loads as their leaves. */
struct walk_rule {
    enum walk_action action;
    const struct expr *when; /* or NULL */
    enum walk_variable variable;
    const struct expr *value;
};

struct walk {
    struct arena *trees;
    GArray *rules;       /* struct walk_rule */
    unsigned first_step; /* The rules before this one are the setup. */
    bool has_length;     /* The setup sets WALK_LENGTH, and the walk must yield that many. */
    bool has_values;
    unsigned most_items;       /* for a listing */
    const struct expr *wanted; /* for a search: the test of an element */
};

/* A listing is these words, and then the address of each item and of its value. */
enum { LISTED_COUNT, LISTED_DIGEST, LISTED_FIRST_ITEM };

/* With this as its `width`, an EXPR_FOUND is 0 if the walk has ended without its element. */
enum { FOUND_OR_ZERO = 1 };

struct walk *walk_new(struct arena *trees);
const struct expr *walk_get(const struct walk *walk, enum walk_variable variable);

/* These append a rule. `when` may be NULL. */
void walk_set(struct walk *walk, enum walk_variable variable, const struct expr *value);
void walk_set_if(struct walk *walk, const struct expr *when, enum walk_variable variable,
                 const struct expr *value);
void walk_do_if(struct walk *walk, const struct expr *when, enum walk_action action);
/* Ends the setup. `length` is NULL if the container does not know it. */
void walk_begin_steps(struct walk *walk, const struct expr *length);

/* Where the nodes of a linked list have their link, and their element. */
struct node_layout {
    int64_t link_offset, item_offset;
};

/* Appends the step of a list that is at WALK_NODE. It ends at a null link, or at WALK_OTHER. */
void walk_follow_links(struct walk *walk, struct node_layout layout);

static inline unsigned walk_item_words(const struct walk *walk)
{
    return walk->has_values ? 2 : 1;
}

/* Returns the tree for LISTED_COUNT in a listing of at most so many elements. */
const struct expr *walk_listing(const struct walk *walk, const struct expr *root,
                                unsigned most_items);
/* Returns the tree for another word of the same listing. */
const struct expr *listing_word(const struct expr *listing, unsigned word);
/*
 * Returns the address of the first element that passes `wanted`, or in a map of its value. There is
 * none if no element passes, or the walk gave up. `key` becomes WALK_KEY, and may be NULL.
 */
const struct expr *walk_search(const struct walk *walk, const struct expr *root,
                               const struct expr *wanted, const struct expr *key);
