/* What --where says of a recorded hit or call, and the messages about those that it left out. */
#pragma once

#include "base/diagnostics.h"
#include "recorded_expression.h"

enum match {
    MATCH_PENDING, /* The call is open, and its end will decide. */
    MATCH_YES,
    MATCH_NO,
    MATCH_UNDECIDED, /* The condition could not be evaluated. */
    MATCH_UNFIT,     /* The event lacks something that the condition names. */
    MATCH_KINDS,
};

enum match match_of_hit(struct recorded_expression *condition, const struct event *hit);
/* For a call that is open, whose unknown values may yet become known. */
enum match match_so_far(struct recorded_expression *condition, const struct event *hit);

struct match_counts {
    uint64_t of[MATCH_KINDS];
};

/* Warns of the undecided events, and explains an empty result. */
void match_counts_explain(const struct match_counts *counts, struct diagnostics *diagnostics);
