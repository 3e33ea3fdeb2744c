#include "overhead_policy.h"

/* Probes that take under a fifth of a CPU are harmless, even if their tasks are mostly idle. */
static const double LEAST_CPU_SHARE = 0.2;
/*
 * Just after throttling, the tasks are known to be busy and have already been slowed down. So the
 * remaining probes are checked sooner, and even if they take only a small part of a CPU.
 */
static const double LEAST_CPU_SHARE_AFTER_THROTTLING = 0.02,
                    WINDOW_AFTER_THROTTLING = OVERHEAD_WINDOW_NANOSECONDS / 4.0;
/* The costs are estimates, and may be too low by this factor. */
static const double COST_MARGIN = 1.25;
/* If a task seems only to hit probes, this share of its time is assumed to be its own work. */
static const double LEAST_WORK_SHARE = 0.005;

/*
 * That assumption must not remove probes that are clearly cheap. They are kept if together they
 * take at most MINOR_TOTAL_SHARE of the time, and each costs at most MINOR_PROBE_SHARE of the most
 * expensive group. If they still exceed the limit, the next window detects that.
 */
static const double MINOR_TOTAL_SHARE = 0.02, MINOR_PROBE_SHARE = 0.02;

static double total_cost(const struct overhead_window *window)
{
    double total = 0;
    for (unsigned group = 0; group < window->group_count; group++)
        total += window->costs[group];
    return total;
}

double overhead_share(const struct overhead_window *window)
{
    double cost = total_cost(window);
    return cost > 0 ? cost / MAX(window->task_time, cost) : 0;
}

double overhead_window_length(const struct overhead_window *window)
{
    return window->follows_throttling ? WINDOW_AFTER_THROTTLING : OVERHEAD_WINDOW_NANOSECONDS;
}

bool overhead_would_be_over(const struct overhead_window *window, double limit, double factor)
{
    double length = overhead_window_length(window);
    double least = window->follows_throttling ? LEAST_CPU_SHARE_AFTER_THROTTLING : LEAST_CPU_SHARE;

    return factor * total_cost(window) >= least * MAX(window->elapsed, length) &&
           factor * overhead_share(window) * MIN(window->elapsed / length, 1) > limit;
}

bool overhead_is_over(const struct overhead_window *window, double limit)
{
    return overhead_would_be_over(window, limit, 1);
}

static int compare_costs(const void *a, const void *b, void *data)
{
    const double *costs = data;
    return COMPARE(costs[*(const unsigned *)b], costs[*(const unsigned *)a]);
}

/*
 * Removing probes speeds up the tasks, which then hit the other probes more often. So the budget
 * for the remaining probes is computed from the tasks' own work, and is half of what the limit
 * allows.
 */
GArray *overhead_choose_groups(const struct overhead_window *window, double limit)
{
    GArray *groups = ARRAY_OF(unsigned);
    double left = total_cost(window), time = MAX(window->task_time, left);
    double work = time - COST_MARGIN * left, least_work = LEAST_WORK_SHARE * time;
    double allowed = MIN(MAX(work, least_work) * limit / (1 - limit), left) / 2;
    double minor_total = work < least_work ? MINOR_TOTAL_SHARE * time : 0;
    unsigned count = 0;

    for (unsigned group = 0; group < window->group_count; group++) {
        if (window->costs[group] > 0)
            g_array_append_val(groups, group);
    }
    g_array_sort_with_data(groups, compare_costs, (void *)window->costs);
    for (; count < groups->len && left > allowed; count++) {
        double cost = window->costs[g_array_index(groups, unsigned, count)],
               costliest = window->costs[g_array_index(groups, unsigned, 0)];
        if (left <= minor_total && cost <= MINOR_PROBE_SHARE * costliest)
            break;
        left -= cost;
    }
    return g_array_set_size(groups, count);
}
