#include "overhead.h"

#include "base/units.h"
#include "kernel/cpu_time.h"
#include "overhead_policy.h"
#include "task_time.h"

#include <stdatomic.h>

enum { READING_MICROSECONDS = 100000, PERCENT = 100 };
/* A trial measures the cost of one trap. It takes time, so it waits for this many traps. */
enum {
    TRAPS_BEFORE_TRIAL = 2000,
    TRAPS_BEFORE_BETTER_TRIAL = 50000,
    SHORT_TRIAL_NANOSECONDS = 6000000
};
/*
 * A virtual machine may count steal time as its tasks' CPU time, and a short trial misses that. So
 * if the cost is within this factor of the limit, a long trial measures it again.
 */
enum { LONG_TRIAL_FACTOR = 5, LONG_TRIAL_NANOSECONDS = 400000000, MOST_LONG_TRIALS = 3 };
/* For this long after probes were removed, the limit is applied more strictly. */
enum { STRICT_MICROSECONDS = 4000000 };

struct overhead_meter {
    struct recording *recording;
    struct metered_probes probes;
    double limit;
    bool watches_own_command;
    GThread *thread;
    /* Each trial sends its struct trap_costs here. It is NULL unless events need their costs. */
    GAsyncQueue *tried_costs;
    struct trap_costs hit_costs; /* the latest that the main thread has received; or zero */

    GMutex lock; /* protects the members below */
    GCond wakeup;
    bool is_stopping;
    struct task_time *tasks;
    struct trap_costs trap_costs; /* zero until the first trial */
    bool has_tried_both;          /* emulated and single-stepped traps */
    unsigned long_trials;
    bool needs_long_trial;
    struct load total;
    bool *was_hit; /* by group */
    uint64_t total_task_time;
    uint64_t children_time; /* at the start */

    /* These describe the current measurement window. */
    struct load *loads; /* by group */
    int64_t start;
    uint64_t task_time;

    bool *is_off;
    int64_t strict_until;
    struct throttling news;
    atomic_bool has_news;
};

static bool records_only_own_command(const struct workload_options *options)
{
    return options->command && !options->pid && !options->whole_system;
}

double overhead_limit_of(const struct workload_options *options)
{
    if (options->most_overhead == OVERHEAD_BY_DEFAULT)
        return records_only_own_command(options) ? 0 : (double)USUAL_MOST_OVERHEAD / PERCENT;
    return options->most_overhead < PERCENT ? options->most_overhead / PERCENT : 0;
}

static void begin_window(struct overhead_meter *meter)
{
    memset(meter->loads, 0, meter->probes.names->len * sizeof(*meter->loads));
    meter->start = g_get_monotonic_time();
    meter->task_time = 0;
}

static void take_reading(struct overhead_meter *meter)
{
    g_autofree struct load *loads = g_new0(struct load, meter->probes.names->len);
    g_autoptr(GArray) pids = ARRAY_OF(int);
    struct load_reading reading = {.groups = loads, .pids = pids};

    meter->probes.measure(meter->probes.state, &reading);
    for (unsigned group = 0; group < meter->probes.names->len; group++) {
        load_add(&meter->loads[group], loads[group], 1);
        load_add(&meter->total, loads[group], 1);
        meter->was_hit[group] |=
            loads[group].emulated + loads[group].stepped + loads[group].nanoseconds > 0;
    }
    uint64_t task_time = task_time_take(meter->tasks, &reading);
    meter->task_time += task_time;
    meter->total_task_time += task_time;
    meter->watches_own_command &= !reading.is_machine_wide;
}

static bool needs_trial(const struct overhead_meter *meter)
{
    bool can_wait = meter->trap_costs.stepped && !meter->limit;
    return !meter->has_tried_both &&
           meter->total.emulated + meter->total.stepped >=
               (can_wait ? TRAPS_BEFORE_BETTER_TRIAL : TRAPS_BEFORE_TRIAL);
}

static void mark_removed(struct overhead_meter *meter, unsigned group)
{
    const char *name = meter->probes.names->pdata[group];
    if (name && !meter->is_off[group])
        g_ptr_array_add(meter->news.names, (void *)name);
    meter->is_off[group] = true;
}

void groups_spread_removal(const GArray *needs, bool *is_off)
{
    for (bool has_changed = needs; has_changed;) {
        has_changed = false;
        FOR_EACH (struct group_need, need, needs) {
            has_changed |= is_off[need->needed] && !is_off[need->group];
            is_off[need->group] |= is_off[need->needed];
        }
    }
}

static void mark_dependents_removed(struct overhead_meter *meter)
{
    unsigned count = meter->probes.names->len;
    g_autofree bool *is_off = g_memdup2(meter->is_off, count * sizeof(*is_off));

    groups_spread_removal(meter->probes.needs, is_off);
    for (unsigned group = 0; group < count; group++) {
        if (is_off[group])
            mark_removed(meter, group);
    }
}

static bool is_any_named_group_on(const struct overhead_meter *meter)
{
    for (unsigned group = 0; group < meter->probes.names->len; group++) {
        if (meter->probes.names->pdata[group] && !meter->is_off[group] &&
            group != meter->probes.serving_group)
            return true;
    }
    return false;
}

static void throttle(struct overhead_meter *meter, const struct overhead_window *window)
{
    g_autoptr(GArray) groups = overhead_choose_groups(window, meter->limit);
    bool takes_all = !meter->probes.can_do_without_some;

    FOR_EACH (unsigned, group, groups) {
        mark_removed(meter, *group);
        takes_all |= !meter->probes.names->pdata[*group];
    }
    mark_dependents_removed(meter);
    meter->news.leaves_none = takes_all || !is_any_named_group_on(meter);
    for (unsigned group = 0; meter->news.leaves_none && group < meter->probes.names->len; group++)
        mark_removed(meter, group);
    meter->news.share = overhead_share(window);
    meter->news.limit = meter->limit;

    uint64_t now = g_get_monotonic_time() * NANOSECONDS_PER_MICROSECOND;
    if (meter->probes.withdraw(meter->probes.state, meter->is_off) && !meter->news.pause_start)
        meter->news.pause_start = now;
    meter->has_news = true;
    meter->strict_until = g_get_monotonic_time() + STRICT_MICROSECONDS;
}

static void check_window(struct overhead_meter *meter)
{
    unsigned count = meter->probes.names->len;
    g_autofree double *costs = g_new(double, count);
    struct overhead_window window = {.elapsed = (double)(g_get_monotonic_time() - meter->start) *
                                                NANOSECONDS_PER_MICROSECOND,
                                     .task_time = (double)meter->task_time,
                                     .costs = costs,
                                     .group_count = count,
                                     .follows_throttling = meter->start < meter->strict_until};

    /* A removed group still costs time at a shared site, but removing it again cannot help. */
    for (unsigned group = 0; group < count; group++)
        costs[group] =
            meter->is_off[group] ? 0 : load_nanoseconds(meter->loads[group], meter->trap_costs);
    bool is_over = meter->limit > 0 && overhead_is_over(&window, meter->limit);
    if (is_over)
        throttle(meter, &window);
    else if (window.elapsed < overhead_window_length(&window))
        return;
    /* A long trial would delay the short windows that follow throttling. */
    meter->needs_long_trial = !is_over && !window.follows_throttling && meter->limit > 0 &&
                              meter->long_trials < MOST_LONG_TRIALS &&
                              overhead_would_be_over(&window, meter->limit, LONG_TRIAL_FACTOR);
    begin_window(meter);
}

static void send_costs(const struct overhead_meter *meter, struct trap_costs costs)
{
    if (meter->tried_costs)
        g_async_queue_push(meter->tried_costs, g_memdup2(&costs, sizeof(costs)));
}

static void run_trial(struct overhead_meter *meter, uint64_t nanoseconds)
{
    g_mutex_unlock(&meter->lock);
    struct trap_costs costs = kernel_trap_costs(nanoseconds);
    send_costs(meter, costs);
    g_mutex_lock(&meter->lock);
    meter->trap_costs = costs;
    meter->has_tried_both = true;
    meter->long_trials += meter->needs_long_trial;
    meter->needs_long_trial = false;
    take_reading(meter);
}

static void *run_meter(void *data)
{
    struct overhead_meter *meter = data;
    struct trap_costs first = meter->tried_costs
                                  ? kernel_rough_trap_costs(SHORT_TRIAL_NANOSECONDS / 2)
                                  : (struct trap_costs){0};
    send_costs(meter, first);
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&meter->lock);

    meter->trap_costs = first;
    for (bool is_last = false; !is_last; is_last = meter->is_stopping) {
        if (!meter->is_stopping)
            g_cond_wait_until(&meter->wakeup, &meter->lock,
                              g_get_monotonic_time() + READING_MICROSECONDS);
        take_reading(meter);
        if (!meter->is_stopping && (needs_trial(meter) || meter->needs_long_trial))
            run_trial(meter,
                      meter->needs_long_trial ? LONG_TRIAL_NANOSECONDS : SHORT_TRIAL_NANOSECONDS);
        if (!meter->is_stopping)
            check_window(meter);
    }
    return NULL;
}

struct overhead_meter *overhead_meter_start(struct recording *recording,
                                            const struct workload *workload,
                                            struct metered_probes probes)
{
    struct overhead_meter *meter = g_new(struct overhead_meter, 1);
    *meter =
        (struct overhead_meter){.recording = recording,
                                .probes = probes,
                                .limit = overhead_limit_of(&workload->options),
                                .watches_own_command = records_only_own_command(&workload->options),
                                .tasks = task_time_new(workload->watched),
                                .loads = g_new0(struct load, probes.names->len),
                                .was_hit = g_new0(bool, probes.names->len),
                                .is_off = g_new0(bool, probes.names->len),
                                .news = {.names = g_ptr_array_new()}};
    meter->tried_costs = recording->wants_probe_costs && recording_has_traps(recording)
                             ? g_async_queue_new_full(g_free)
                             : NULL;
    g_mutex_init(&meter->lock);
    g_cond_init(&meter->wakeup);
    /* This reading discards the hits that an existing probe had before the recording. */
    take_reading(meter);
    meter->total = (struct load){0};
    meter->total_task_time = 0;
    meter->children_time = cpu_time_of_children();
    begin_window(meter);
    meter->thread = g_thread_new("cprobe", run_meter, meter);
    return meter;
}

void overhead_meter_stop(struct overhead_meter *meter)
{
    g_mutex_lock(&meter->lock);
    meter->is_stopping = true;
    g_cond_signal(&meter->wakeup);
    g_mutex_unlock(&meter->lock);
    if (meter->thread)
        g_thread_join(g_steal_pointer(&meter->thread));
}

void overhead_meter_finish(struct overhead_meter *meter)
{
    struct recording_result *result = &meter->recording->result;
    /* Only the kernel's total for child processes includes the short-lived ones. */
    uint64_t of_command = cpu_time_of_children() - meter->children_time;

    if (!meter->trap_costs.stepped && needs_trial(meter) && !interrupt_signal())
        meter->trap_costs = kernel_rough_trap_costs(SHORT_TRIAL_NANOSECONDS / 2);
    for (unsigned group = 0; result->accounts && group < meter->probes.names->len; group++)
        recording_account(result, group)->was_hit = meter->was_hit[group];
    result->probe_time = (uint64_t)load_nanoseconds(meter->total, meter->trap_costs);
    result->task_time =
        meter->watches_own_command && of_command ? of_command : meter->total_task_time;
    /* The estimate is too high if the machine was busier while a trap's cost was measured. */
    if (result->task_time)
        result->probe_time = MIN(result->probe_time, result->task_time);
}

void overhead_meter_free(struct overhead_meter *meter)
{
    overhead_meter_stop(meter);
    task_time_free(meter->tasks);
    g_ptr_array_unref(meter->news.names);
    g_clear_pointer(&meter->tried_costs, g_async_queue_unref);
    g_free(meter->loads);
    g_free(meter->was_hit);
    g_free(meter->is_off);
    g_cond_clear(&meter->wakeup);
    g_mutex_clear(&meter->lock);
    g_free(meter);
}

uint64_t overhead_meter_hit_cost(struct overhead_meter *meter, struct load hit)
{
    if (!meter->tried_costs)
        return 0;
    g_autofree struct trap_costs *newer = meter->hit_costs.stepped
                                              ? g_async_queue_try_pop(meter->tried_costs)
                                              : g_async_queue_pop(meter->tried_costs);
    if (newer)
        meter->hit_costs = *newer;
    load_add(&hit, load_of_handler(), 1);
    return (uint64_t)load_nanoseconds(hit, meter->hit_costs);
}

GMutex *overhead_meter_lock(struct overhead_meter *meter)
{
    return &meter->lock;
}

bool overhead_meter_has_news(const struct overhead_meter *meter)
{
    return meter->has_news;
}

const bool *overhead_meter_flags(const struct overhead_meter *meter)
{
    return meter->is_off;
}

struct throttling overhead_meter_take_news(struct overhead_meter *meter)
{
    struct throttling news = meter->news;

    meter->news = (struct throttling){.names = g_ptr_array_new()};
    meter->has_news = false;
    return news;
}
