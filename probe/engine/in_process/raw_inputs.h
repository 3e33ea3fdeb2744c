/*
 * Splits a site's captures in two: the registers and memory that its stub copies, and the shapes
 * with which cprobe evaluates that copy. The stub reads only the function's frame and the file's
 * globals, which cannot fault.
 */
#pragma once

#include "engine/engine.h"
#include "stub.h"

/* The shapes find the record at this address, which no program can have. */
#define RECORD_ADDRESS UINT64_C(0x7ec0000000000000)

enum { MOST_COPIED_BYTES = 30000 };

/* What else a site's captures need. */
struct unmet_needs {
    bool pointers; /* memory that may not be there */
    bool kernel;   /* something that only a BPF program can get */
    bool entry;    /* memory whose address was known at the function's entry */
};

/* Most fields are a word of the record plus a constant, which is quicker than evaluating a shape.
 */
struct raw_field {
    struct shape shape;
    bool is_plain;
    struct datum model; /* A plain field is this, with the number if `word_at` is not 0. */
    unsigned word_at;
    uint64_t addend;
};

struct raw_layout {
    struct recipe recipe;
    const struct raw_range *ranges; /* The last has no words. */
    unsigned range_count;
    const struct raw_field *fields; /* One for each capture. */
    unsigned field_count;
    /* The offsets in the record of the bias and of all registers, or 0 if it does not have them. */
    unsigned bias_at, registers_at;
    uint64_t registers; /* a bit for each register that the fields need */
    struct unmet_needs unmet;
};

/* The arena owns all that the layout points to. */
struct raw_layout raw_layout_new(struct arena *arena, const struct site *site,
                                 const struct watch *watch);
struct unmet_needs raw_needs_of_capture(const struct site *site, const struct capture *capture);
