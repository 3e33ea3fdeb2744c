#include "analyze/row_order.h"

struct ranked_row {
    amount rank;
    void *row;
    bool has_rank;
};

static struct ranked_row rank_row(void *row, struct row_figures figures, enum row_sort sort)
{
    struct ranked_row ranked = {.row = row, .has_rank = true};

    if (sort == SORT_BY_COUNT)
        ranked.rank = figures.count;
    else if (figures.amounts && !figures.amounts->all.count)
        ranked.has_rank = false;
    else if (sort == SORT_BY_SUM || !figures.amounts)
        ranked.rank = figures.sum;
    else if (sort == SORT_BY_MAX)
        ranked.rank = figures.amounts->all.most;
    else
        ranked.rank = distribution_percentile(figures.amounts, 99);
    return ranked;
}

static int compare_ranks(const void *a, const void *b)
{
    const struct ranked_row *first = a, *second = b;
    return COMPARE(second->has_rank, first->has_rank) ?: COMPARE(second->rank, first->rank);
}

void rows_sort(GPtrArray *rows, enum row_sort sort, struct row_figures (*figures_of)(const void *))
{
    if (sort == SORT_AS_USUAL)
        return;
    g_autoptr(GArray) ranked = ARRAY_OF(struct ranked_row);

    FOR_EACH_POINTER (void *, row, rows) {
        struct ranked_row own = rank_row(row, figures_of(row), sort);
        g_array_append_val(ranked, own);
    }
    g_array_sort(ranked, compare_ranks);
    for (unsigned i = 0; i < rows->len; i++)
        rows->pdata[i] = g_array_index(ranked, struct ranked_row, i).row;
}
