/* How amounts are spread, in memory that does not grow with their number. */
#pragma once

#include "stream/event.h"

/* A zeroed distribution is empty. */
struct distribution {
    struct amounts all;
    GHashTable *counts; /* by bucket */
};

void distribution_add(struct distribution *distribution, struct amounts amounts);
void distribution_add_one(struct distribution *distribution, amount value);
void distribution_clear(struct distribution *distribution);
/* The result is within 1/32 of the true percentile. The distribution must not be empty. */
amount distribution_percentile(const struct distribution *distribution, unsigned percent);

struct histogram_bar {
    amount from, to; /* both included */
    uint64_t count;
};

/* A struct histogram_bar for each power of two from the least amount to the most, for the caller.
 */
GArray *distribution_histogram(const struct distribution *distribution);
