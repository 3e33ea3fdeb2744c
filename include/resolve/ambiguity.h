/*
 * Decides whether a hit on a line's probe may belong to another line, because the compiler merged
 * the identical code of two branches.
 */
#pragma once

#include "resolve/line_plan.h"

/* The state for one call, or for one inlined callee in it. It starts zeroed. */
struct ambiguity {
    const struct line_probe *last; /* the latest hit whose line's code certainly ran */
    unsigned gap;                  /* the longest run of codeless lines after it or a later hit */
    bool has_passed_marker;        /* a hit since then had `may_precede_label` set */
    /* The lines that may have run for a merged branch, and the address where that code began. */
    unsigned first_line, last_line;
    uint64_t address;
    bool lasts_to_join; /* every line up to and including the next join is ambiguous too */
};

/* Updates the state with the next hit, and returns whether that hit is ambiguous. */
bool ambiguity_take(struct ambiguity *ambiguity, const struct line_probe *probe);
bool ambiguity_equal(const struct ambiguity *a, const struct ambiguity *b);
