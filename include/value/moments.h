/*
 * When things are read in a probe on a function's return. Its parameters are what was passed, and
 * so is memory that is reached through them alone, unless it is asked for otherwise.
 */
#pragma once

#include "value/shape.h"

/* The same location as it is at the function's entry. What is read from it has EXPR_PASSED leaves.
 */
struct location location_as_passed_in(struct arena *trees, struct location location);

/* Whether it has an EXPR_PASSED, and needs nothing of the present. Either may be NULL. */
bool exprs_are_of_entry(const struct expr *first, const struct expr *second);
/* Such a tree, for evaluating at the entry itself. */
const struct expr *expr_at_entry(struct arena *trees, const struct expr *expr);
/* With each largest such part an EXPR_SAVED. */
const struct expr *expr_settle(struct arena *trees, const struct expr *expr);
/* The same for all that a shape has. What lies in memory that is read at the entry is marked so. */
const struct shape *shape_settle(struct arena *trees, const struct shape *shape);
/* With the parameters as they were passed, but memory as it is now. */
const struct expr *expr_with_present_memory(struct arena *trees, const struct expr *expr);
