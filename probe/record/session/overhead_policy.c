#include "overhead_policy.h"

/* Below a fifth of a CPU, probes hold up nothing that matters, however idle their tasks are. */
static const double LEAST_CPU_SHARE = 0.2;
/*
 * Tasks that have just been throttled are known to be busy, and have been held up for long enough.
 * So the rest of the probes are judged sooner, and even if the tasks get only a small part of a
 * CPU.
 */
static const double LEAST_CPU_SHARE_AFTER_THROTTLING = 0.02,
                    WINDOW_AFTER_THROTTLING = OVERHEAD_WINDOW_NANOSECONDS / 4.0;
/* The costs are estimates, and may be this much too low. */
static const double COST_MARGIN = 1.25;
/* A task that seems to do nothing but hit probes is taken to do this much work of its own. */
static const double LEAST_WORK_SHARE = 0.005;

/*
 * That is a guess, which must not cost probes that are plainly not the trouble: together they take
 * at most the first share of the time, and each at most the second of what the costliest does. If
 * they then turn out to be too much, the next window shows it.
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
 * As probes come off, the tasks get more work done, and hit the other probes more often. So what
 * stays is weighed against the tasks' own work, and gets half of what the limit allows beside that.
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
