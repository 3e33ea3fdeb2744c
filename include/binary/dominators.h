/* An instruction dominates another if every path from the function's entry to that one passes it.
 */
#pragma once

#include "binary/code.h"

enum { NO_INSTRUCTION = UINT_MAX };

/* One instruction in its function's control flow graph. */
struct flow_node {
    unsigned dominator; /* the index of the nearest; NO_INSTRUCTION at the entry and if unreached */
    unsigned ways_in;
    bool is_dispatched; /* only a jump table or an exception leads here */
    bool heads_loop;
};

/*
 * A node for each instruction, for the caller to free. Of the `starts` (uint64_t, sorted), those
 * that no direct path reaches are taken for destinations of the last indirect jump before them.
 */
struct flow_node *code_dominators(const struct code *code, uint64_t entry, const GArray *starts);
