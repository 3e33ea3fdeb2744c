#include "analyze/growth.h"

/*
 * Only recent growth ranks a group, so a cache that was slow to fill soon drops below a leak. An
 * empty group is remembered for longer, or each short-lived object would look like new growth.
 */
enum { RECENT_PERIODS = 8, REMEMBERED_PERIODS = 64 };

/* The row's count and sum are those of the last period in which the group had objects. */
struct group_history {
    struct row row;
    uint64_t last_period;
    struct row peak;
    unsigned recent_growths; /* a bit for each period, with the last period in the lowest bit */
    uint64_t all_growths;
};

struct growth_history {
    struct table *groups;
    uint64_t period; /* from 1 */
};

struct growth_history *growth_history_new(struct arena *arena)
{
    struct growth_history history = {
        .groups = ADOPT(arena, table_new(sizeof(struct group_history), NULL), table_free)};
    return arena_copy(arena, &history, sizeof(history));
}

static void begin_period(struct growth_history *history)
{
    g_autoptr(GPtrArray) groups = table_rows(history->groups, NULL);

    history->period++;
    FOR_EACH_POINTER (struct group_history, group, groups) {
        if (history->period - group->last_period > REMEMBERED_PERIODS)
            table_remove(history->groups, &group->row);
    }
}

static struct growth measure_growth(struct growth_history *history, const struct row *now)
{
    struct group_history *group = table_row(history->groups, now->key);
    uint64_t elapsed = history->period - group->last_period;
    struct row before = elapsed == 1 ? group->row : (struct row){0};
    bool has_grown = rows_by_size(now, &group->peak) < 0;
    unsigned earlier = elapsed < RECENT_PERIODS ? group->recent_growths << elapsed : 0;

    if (has_grown)
        group->peak = (struct row){.count = now->count, .sum = now->sum};
    group->recent_growths = (earlier | has_grown) & ((1U << RECENT_PERIODS) - 1);
    group->all_growths += has_grown;
    group->last_period = history->period;
    group->row.count = now->count;
    group->row.sum = now->sum;
    return (struct growth){.count_change = (amount)now->count - before.count,
                           .sum_change = (amount)now->sum - before.sum,
                           .recent_periods = MIN(history->period, RECENT_PERIODS),
                           .recent_growths = __builtin_popcount(group->recent_growths),
                           .all_growths = group->all_growths};
}

static int compare_growth(const void *a, const void *b)
{
    const struct growth *first = &(*(const struct growing_row *const *)a)->growth;
    const struct growth *second = &(*(const struct growing_row *const *)b)->growth;

    return COMPARE(second->recent_growths, first->recent_growths)
               ?: COMPARE(second->all_growths, first->all_growths);
}

static struct row_figures figures_of(const void *data)
{
    const struct row *row = data;
    return (struct row_figures){.count = row->count, .sum = row->sum};
}

void growth_rank(struct growth_history *history, GPtrArray *rows,
                 const struct leak_request *request)
{
    if (request->ends_period) {
        begin_period(history);
        FOR_EACH_POINTER (struct growing_row, group, rows)
            group->growth = measure_growth(history, &group->row);
    }
    if (request->sort == SORT_AS_USUAL)
        g_ptr_array_sort(rows, compare_growth);
    else
        rows_sort(rows, request->sort, figures_of);
}
