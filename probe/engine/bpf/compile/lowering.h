/*
 * From shapes to the inputs that a program reads into a record, and to shapes that read that
 * record. A struct is one input, however many members it has.
 */
#pragma once

#include "engine/engine.h"
#include "map_layouts.h"

enum input_kind {
    INPUT_WORD,
    INPUT_BYTES, /* `size` of them, or with a `length`, that many times `stride` */
    /* The rest are of any size, and are packed at the record's end. */
    INPUT_TEXT,
    INPUT_REGISTERS,
    INPUT_KERNEL_CHAIN,
    INPUT_FRAME_CHAIN,
    INPUT_GO_STACK, /* it shares the room of INPUT_STACK */
    INPUT_STACK,
};

struct input {
    enum input_kind kind;
    const struct expr *expr; /* a word's value, or else an address */
    const struct expr *length, *when;
    enum address_space space;
    struct text_extent extent;
    unsigned size, stride;
    unsigned head, data; /* offsets in the record; `head` is 0 if it cannot fail */
};

/* The inputs that are read at one moment. */
struct stage {
    GArray *inputs;
    unsigned start;     /* what the offsets of its packed inputs count from */
    unsigned fixed_end; /* where those begin */
    unsigned room;      /* how many bytes they may take */
};

struct stack_inputs {
    unsigned registers, kernel_chain, frame_chain, stack, go_stack; /* their heads, or 0 */
};

struct record_layout {
    struct stage own;
    struct stage entry;  /* as this site's record has it, after `own`; it may have no inputs */
    struct stage saving; /* the same, as the entry's program fills it */
    const struct expr *test;
    const struct expr *hazard_tests[HAZARD_COUNT];
    bool is_tested_at_entry; /* the test is just the entry's first input */
    GPtrArray *shapes;       /* const struct shape, over the record */
    struct stack_inputs stack;
    unsigned most_bytes;
};

struct lowering_request {
    struct arena *arena;                           /* gets the layout and all that it has */
    const GPtrArray *shapes;                       /* one that has a `when` is withheld */
    const struct expr *test;                       /* or NULL */
    const struct expr *hazard_tests[HAZARD_COUNT]; /* Each may be NULL. */
    const struct watch *watch;
    bool is_user;
    bool needs_entry;     /* even if nothing is read there */
    bool saves_addresses; /* of globals, at the entry, since the site may be in another file */
};

const struct record_layout *record_layout_new(const struct lowering_request *request);
