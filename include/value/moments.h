/*
 * Decides when each part of a %return probe's expression is read: at the entry or at the return.
 * Parameters are read at the entry. So is memory that is reached only through them, unless the user
 * asks otherwise.
 */
#pragma once

#include "value/shape.h"

/* Returns the location as it was at the function's entry. Reads from it have EXPR_PASSED leaves. */
struct location location_as_passed_in(struct arena *trees, struct location location);

/*
 * Returns whether `first` has an EXPR_PASSED, and neither tree needs anything from the time of the
 * return. Either may be NULL.
 */
bool exprs_are_of_entry(const struct expr *first, const struct expr *second);
/*
 * Removes the EXPR_PASSED nodes from such a tree, so that it can be evaluated at the entry itself.
 */
const struct expr *expr_at_entry(struct arena *trees, const struct expr *expr);
/* Wraps each maximal subtree that can be evaluated at the entry in an EXPR_SAVED. */
const struct expr *expr_settle(struct arena *trees, const struct expr *expr);
/* Settles every tree in a shape. A part whose memory is read at the entry gets `is_at_entry`. */
const struct shape *shape_settle(struct arena *trees, const struct shape *shape);
/* Returns the tree with parameters as they were passed, but memory as it is at the return. */
const struct expr *expr_with_present_memory(struct arena *trees, const struct expr *expr);
