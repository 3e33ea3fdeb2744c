/* The orders that --sort can give a table's rows. */
#pragma once

#include "analyze/distribution.h"

enum row_sort { SORT_AS_USUAL, SORT_BY_COUNT, SORT_BY_SUM, SORT_BY_MAX, SORT_BY_P99 };

struct row_figures {
    uint64_t count;
    amount sum;
    const struct distribution *amounts; /* or NULL */
};

/* Puts the largest first. Equal rows keep their order, and rows without amounts come last. */
void rows_sort(GPtrArray *rows, enum row_sort sort, struct row_figures (*figures_of)(const void *));
