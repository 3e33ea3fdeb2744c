/* The policy of the overhead limit, on made-up windows. */
#include "../../probe/record/session/overhead_policy.h"

static const double SECOND = OVERHEAD_WINDOW_NANOSECONDS, HALF = 0.5;

/* One group of probes. The arguments are in seconds. */
static bool is_over(double cost, double task_time, double elapsed)
{
    cost *= SECOND;
    return overhead_is_over(&(struct overhead_window){.elapsed = elapsed * SECOND,
                                                      .task_time = task_time * SECOND,
                                                      .costs = &cost,
                                                      .group_count = 1},
                            HALF);
}

static void test_the_limit_is_a_share_of_a_second(void)
{
    g_assert_true(is_over(0.51, 1, 1));
    g_assert_false(is_over(0.49, 1, 1));
    g_assert_false(is_over(3, 8, 1));
    /* A burst that the rest of the second may make up for is not judged yet. */
    g_assert_false(is_over(0.4, 0.4, 0.4));
    g_assert_true(is_over(0.6, 0.6, 0.6));
}

static void test_a_fifth_of_a_cpu_is_always_allowed(void)
{
    g_assert_false(is_over(0.19, 0.19, 1));
    g_assert_true(is_over(0.21, 0.21, 1));
    g_assert_false(is_over(0.3, 0.3, 2));
}

static void test_a_starved_task_is_throttled_until_it_is_within_the_limit(void)
{
    double cost = 0.18 * SECOND;
    struct overhead_window window = {
        .elapsed = SECOND, .task_time = 0.24 * SECOND, .costs = &cost, .group_count = 1};

    g_assert_false(overhead_is_over(&window, HALF));
    window.follows_throttling = true;
    g_assert_true(overhead_is_over(&window, HALF));
    window.task_time = 0.4 * SECOND;
    g_assert_false(overhead_is_over(&window, HALF));
}

/* The tasks speed up by the time that is freed, and hit what stays as much more often. */
static void test_what_stays_is_within_the_limit(void)
{
    enum { GROUPS = 200, TRIALS = 200 };
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    double costs[GROUPS];

    for (int trial = 0; trial < TRIALS; trial++) {
        double total = 0, limit = g_rand_double_range(random, 0.05, 0.9);
        for (int group = 0; group < GROUPS; group++)
            total += costs[group] = (double)(1 << g_rand_int_range(random, 0, 24));
        double work = total * (1 - limit) / limit * g_rand_double_range(random, 0.1, 1);
        struct overhead_window window = {
            .elapsed = SECOND, .task_time = total + work, .costs = costs, .group_count = GROUPS};
        g_autoptr(GArray) chosen = overhead_choose_groups(&window, limit);
        double left = total, cheapest_chosen = total;

        FOR_EACH (unsigned, group, chosen) {
            g_assert_cmpfloat(costs[*group], <=, cheapest_chosen);
            cheapest_chosen = costs[*group];
            left -= costs[*group];
        }
        g_assert_cmpfloat(left / (left + work), <=, limit);
        g_assert_cmpuint(chosen->len, <, GROUPS);
    }
}

static void test_a_rare_probe_outlasts_a_hot_one(void)
{
    double costs[] = {0.005 * SECOND, 0.995 * SECOND};
    struct overhead_window window = {
        .elapsed = SECOND, .task_time = SECOND, .costs = costs, .group_count = 2};
    g_autoptr(GArray) chosen = overhead_choose_groups(&window, HALF);

    g_assert_cmpuint(chosen->len, ==, 1);
    g_assert_cmpuint(g_array_index(chosen, unsigned, 0), ==, 1);
}

int main(int count, char **words)
{
    g_test_init(&count, &words, NULL);
    g_test_add_func("/overhead/the-limit-is-a-share-of-a-second",
                    test_the_limit_is_a_share_of_a_second);
    g_test_add_func("/overhead/a-fifth-of-a-cpu-is-always-allowed",
                    test_a_fifth_of_a_cpu_is_always_allowed);
    g_test_add_func("/overhead/a-starved-task-is-throttled-until-it-is-within-the-limit",
                    test_a_starved_task_is_throttled_until_it_is_within_the_limit);
    g_test_add_func("/overhead/what-stays-is-within-the-limit",
                    test_what_stays_is_within_the_limit);
    g_test_add_func("/overhead/a-rare-probe-outlasts-a-hot-one",
                    test_a_rare_probe_outlasts_a_hot_one);
    return g_test_run();
}
