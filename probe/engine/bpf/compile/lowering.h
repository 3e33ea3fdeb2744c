/*
 * Lowering splits each shape in two: the inputs that a BPF program copies into a record, and a new
 * shape with which cprobe decodes that record. A struct is one input, however many members it has.
 */
#pragma once

#include "engine/engine.h"
#include "map_layouts.h"

enum input_kind {
    INPUT_WORD,
    INPUT_BYTES,   /* `size` bytes; or with a `length`, that many times `stride`. */
    INPUT_LISTING, /* The `size` bytes that `expr`, an EXPR_LISTED, selects a word from. */
    /* The remaining kinds vary in size, and are packed at the end of the record. */
    INPUT_TEXT,
    INPUT_REGISTERS,
    INPUT_KERNEL_CHAIN,
    INPUT_FRAME_CHAIN,
    INPUT_GO_STACK, /* It shares the space of INPUT_STACK. */
    INPUT_STACK,
};

struct input {
    enum input_kind kind;
    const struct expr *expr; /* A word's value, or else an address. */
    const struct expr *length, *when;
    enum address_space space;
    struct text_extent extent;
    unsigned size, stride;
    unsigned head, data; /* Offsets in the record. `head` is 0 if the input cannot fail. */
};

/* A stage is the inputs that are read at one moment: at the site, or at the entry of its call. */
struct stage {
    GArray *inputs;
    unsigned start;        /* The offsets of the packed inputs are relative to this. */
    unsigned fixed_end;    /* Where the packed inputs begin. */
    unsigned packed_bytes; /* How many bytes the packed inputs can occupy. */
};

/* Returns the most bytes that the stage can occupy. */
static inline unsigned stage_bytes(const struct stage *stage)
{
    return stage->fixed_end - stage->start + stage->packed_bytes;
}

struct stack_inputs {
    /* The offsets of their heads, or 0. */
    unsigned registers, kernel_chain, frame_chain, stack, go_stack;
};

/* What a probe at either end of a span computes before its inputs are read, or after. */
struct pairing_trees {
    const struct expr *key_words[MOST_SPAN_KEYS]; /* Each may be NULL. */
    const struct expr *condition;                 /* of a closing site; or NULL */
    unsigned opening_bytes; /* The space that a closing record needs for the opening record. */
};

struct record_layout {
    struct stage own;
    /* The entry's stage in this site's record, after `own`. It may have no inputs. */
    struct stage entry;
    struct stage saving; /* The same stage, at the offsets that the entry's program uses. */
    const struct expr *test, *entry_check;
    const struct expr *hazard_tests[HAZARD_COUNT];
    struct pairing_trees pairing;
    bool is_tested_at_entry; /* The test's result is the entry's first input. */
    GPtrArray *shapes;       /* const struct shape. Their trees read the record. */
    struct stack_inputs stack;
    unsigned most_bytes;
};

struct lowering_request {
    struct arena *arena;                           /* It owns the layout and all its parts. */
    const GPtrArray *shapes;                       /* A shape that has a `when` is withheld. */
    const struct expr *test;                       /* or NULL */
    const struct expr *hazard_tests[HAZARD_COUNT]; /* Each may be NULL. */
    struct pairing_trees pairing;                  /* if the watch has a span */
    /* The entry's stage is this hit's only if this holds; or NULL. */
    const struct expr *entry_check;
    const struct watch *watch;
    /* A test that is read at the entry still takes effect only at the site. */
    bool delays_test;
    bool is_user;
    bool needs_entry; /* The entry needs a probe even if nothing is read there. */
    /* The addresses of globals are saved at the entry, since the site may be in another file. */
    bool saves_addresses;
};

const struct record_layout *record_layout_new(const struct lowering_request *request);
