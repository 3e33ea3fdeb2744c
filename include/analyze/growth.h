/*
 * Measures how groups of objects grow from one period to the next, to rank a leak above a cache.
 *
 * A group grows in a period if it ends that period larger than it ended any earlier one. A leak
 * keeps doing so. A cache stops once it is full, even if its entries turn over or its size varies.
 */
#pragma once

#include "analyze/row_order.h"
#include "base/table.h"

/* Which objects a leak report lists, and in what order. */
struct leak_request {
    uint64_t time;      /* Ages are measured at this time. */
    uint64_t least_age; /* in nanoseconds */
    enum row_sort sort;
    bool ends_period; /* The usual order is then by growth. */
};

static inline uint64_t age_at(const struct leak_request *request, uint64_t start)
{
    return request->time - MIN(start, request->time);
}

struct growth {
    amount count_change, sum_change; /* since the previous period */
    unsigned recent_periods;         /* how many of the latest periods are considered */
    unsigned recent_growths;         /* in how many of those the group grew */
    uint64_t all_growths;
};

/* The groups of a leak report begin with this. A group has the same key in every period. */
struct growing_row {
    struct row row;
    struct growth growth; /* zeros unless the report ends a period */
};

/* The history lasts as long as the arena. */
struct growth_history *growth_history_new(struct arena *arena);
/*
 * Sorts a report's struct growing_rows as the request asks. Equal rows keep their order. If the
 * report ends a period, this first fills in each row's growth.
 */
void growth_rank(struct growth_history *history, GPtrArray *rows,
                 const struct leak_request *request);
