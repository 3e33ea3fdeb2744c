/* How amounts are spread, in memory that does not grow with their number. */
#pragma once

#include "base/base.h"

/* It holds a signed and an unsigned 64-bit number alike. */
typedef __int128 amount;

/* Some amounts that all lie in one of the buckets of engine/buckets.h, or any one amount. */
struct amounts {
    uint64_t count;
    amount sum, least, most;
};

/* Zero is an empty one. */
struct distribution {
    struct amounts all;
    GHashTable *counts; /* by bucket */
};

void distribution_add(struct distribution *distribution, struct amounts amounts);
void distribution_add_one(struct distribution *distribution, amount value);
void distribution_clear(struct distribution *distribution);
/* Within 1/32 of the least amount that this share of them does not exceed. It must not be empty. */
amount distribution_percentile(const struct distribution *distribution, unsigned percent);

struct histogram_bar {
    amount from, to; /* both included */
    uint64_t count;
};

/* A struct histogram_bar for each power of two from the least amount to the most, for the caller.
 */
GArray *distribution_histogram(const struct distribution *distribution);
