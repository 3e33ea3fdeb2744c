/*
 * Dominator trees. Instruction A dominates B if every path from the function's entry to B passes
 * through A.
 */
#pragma once

#include "binary/code.h"

enum { NO_INSTRUCTION = UINT_MAX };

/* One instruction in its function's control flow graph. */
struct flow_node {
    /* The immediate dominator's index, or NO_INSTRUCTION at the entry and in unreachable code. */
    unsigned dominator;
    unsigned ways_in;
    bool is_dispatched; /* only a jump table or an exception leads here */
    bool heads_loop;
};

/*
 * Returns a node for each instruction, which the caller frees. An address in `starts` (uint64_t,
 * sorted) that no direct path reaches is assumed to be a target of the last indirect jump before
 * it.
 */
struct flow_node *code_dominators(const struct code *code, uint64_t entry, const GArray *starts);
