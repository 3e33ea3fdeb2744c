/* Whether the code that a line's probe has fired in may have run for another line. */
#pragma once

#include "resolve/line_plan.h"

/* How far one call, or one inlined callee in it, has come. It starts as zeros. */
struct ambiguity {
    const struct line_probe *last; /* the latest hit that surely lay in the code that ran */
    unsigned gap;                  /* the most lines without code that follow it, or a hit since */
    bool has_passed_marker;        /* since then, that may precede its label */
    /* The lines that may stand for those of a merged branch, and where that code was entered. */
    unsigned first_line, last_line;
    uint64_t address;
    bool lasts_to_join; /* so are all lines up to and with that where every branch meets */
};

/* Takes the next hit, and returns whether it is ambiguous. */
bool ambiguity_take(struct ambiguity *ambiguity, const struct line_probe *probe);
bool ambiguity_equal(const struct ambiguity *a, const struct ambiguity *b);
