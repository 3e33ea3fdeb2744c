#include "analyze/distribution.h"

#include "base/buckets.h"

static uint64_t magnitude_of(amount value)
{
    return (uint64_t)(value < 0 ? -value : value);
}

static inline void add_amounts(struct distribution *distribution, struct amounts amounts)
{
    struct amounts *all = &distribution->all;
    int bucket = bucket_of(magnitude_of(amounts.least));
    void *key = GINT_TO_POINTER(amounts.least < 0 ? -bucket : bucket);

    distribution->counts = distribution->counts ?: g_hash_table_new(NULL, NULL);
    g_hash_table_insert(
        distribution->counts, key,
        KEY(GPOINTER_TO_SIZE(g_hash_table_lookup(distribution->counts, key)) + amounts.count));
    all->least = all->count ? MIN(all->least, amounts.least) : amounts.least;
    all->most = all->count ? MAX(all->most, amounts.most) : amounts.most;
    all->count += amounts.count;
    all->sum += amounts.sum;
}

void distribution_add(struct distribution *distribution, struct amounts amounts)
{
    add_amounts(distribution, amounts);
}

void distribution_add_one(struct distribution *distribution, amount value)
{
    add_amounts(distribution,
                (struct amounts){.count = 1, .sum = value, .least = value, .most = value});
}

void distribution_clear(struct distribution *distribution)
{
    g_clear_pointer(&distribution->counts, g_hash_table_unref);
}

static amount middle_of(int bucket)
{
    int shift = MAX((ABS(bucket) >> BUCKET_BITS) - 1, 0);
    amount middle =
        ((amount)(ABS(bucket) - (shift << BUCKET_BITS)) << shift) + ((amount)1 << shift) / 2;
    return bucket < 0 ? -middle : middle;
}

static int compare_buckets(const void *a, const void *b)
{
    return COMPARE(GPOINTER_TO_INT(a), GPOINTER_TO_INT(b));
}

static GList *sorted_buckets(const struct distribution *distribution)
{
    return g_list_sort(g_hash_table_get_keys(distribution->counts), compare_buckets);
}

static uint64_t count_in(const struct distribution *distribution, const GList *bucket)
{
    return GPOINTER_TO_SIZE(g_hash_table_lookup(distribution->counts, bucket->data));
}

amount distribution_percentile(const struct distribution *distribution, unsigned percent)
{
    g_autoptr(GList) buckets = sorted_buckets(distribution);
    const GList *bucket = buckets;
    amount below = count_in(distribution, bucket);

    while (below * 100 < (amount)distribution->all.count * percent && bucket->next) {
        bucket = bucket->next;
        below += count_in(distribution, bucket);
    }
    amount middle = middle_of(GPOINTER_TO_INT(bucket->data));
    return CLAMP(middle, distribution->all.least, distribution->all.most);
}

static struct histogram_bar bar_of(amount value)
{
    amount low = value ? (amount)1 << (g_bit_storage(magnitude_of(value)) - 1) : 0,
           high = value ? 2 * low - 1 : 0;
    return value < 0 ? (struct histogram_bar){.from = -high, .to = -low}
                     : (struct histogram_bar){.from = low, .to = high};
}

GArray *distribution_histogram(const struct distribution *distribution)
{
    g_autoptr(GList) buckets = sorted_buckets(distribution);
    GArray *bars = ARRAY_OF(struct histogram_bar);
    struct histogram_bar bar = bar_of(distribution->all.least);

    for (const GList *bucket = buckets; bucket; bucket = bucket->next) {
        for (; middle_of(GPOINTER_TO_INT(bucket->data)) > bar.to; bar = bar_of(bar.to + 1))
            g_array_append_val(bars, bar);
        bar.count += count_in(distribution, bucket);
    }
    return g_array_append_val(bars, bar);
}
