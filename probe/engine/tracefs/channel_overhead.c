#include "channel_overhead.h"

static void add_hits(const struct channel_site *site, double hits, struct load_reading *reading)
{
    load_add(&reading->groups[g_array_index(site->groups, unsigned, 0)], site->hit, hits);
}

/*
 * The kernel's profile also counts the hits that a filter drops. The sites of an existing event are
 * added together.
 */
static void add_profile(struct channel *channel, const GArray *hits, struct load_reading *reading)
{
    for (unsigned i = 0; i < channel->sites->len && i < hits->len; i++) {
        struct channel_site *site = &g_array_index(channel->sites, struct channel_site, i);
        uint64_t total = g_array_index(hits, uint64_t, i);

        for (unsigned other = 1; channel->existing && other < hits->len; other++)
            total += g_array_index(hits, uint64_t, other);
        add_hits(site, (double)(total - MIN(site->counted, total)), reading);
        site->counted = total;
    }
}

static bool is_in_profile(const struct channel *channel)
{
    return !channel->sampled.is_tracepoint &&
           (channel->kind == PROBE_KERNEL || channel->kind == PROBE_USER);
}

void channels_measure(struct channels *channels, const struct sampler_options *scope,
                      double hits_per_sample, struct load_reading *reading)
{
    g_autoptr(GHashTable) kprobes = NULL;
    g_autoptr(GHashTable) uprobes = NULL;

    FOR_EACH_POINTER (struct channel, channel, channels->all) {
        if (channel->sampled.program || channel->is_withdrawn)
            continue;
        if (!is_in_profile(channel)) {
            add_hits(&g_array_index(channel->sites, struct channel_site, 0),
                     hits_per_sample *
                         (double)__atomic_exchange_n(&channel->delivered, 0, __ATOMIC_RELAXED),
                     reading);
            continue;
        }
        GHashTable **profile = channel->kind == PROBE_KERNEL ? &kprobes : &uprobes;
        *profile = *profile ?: probe_hits_read(channels->tracefs, channel->kind);
        const GArray *hits = g_hash_table_lookup(*profile, channel->name);
        if (hits)
            add_profile(channel, hits, reading);
    }
    /* A kprobe fires in every task, and not only in those that are recorded. */
    reading->is_machine_wide |= kprobes && (scope->pid || scope->cgroup);
}

static unsigned count_wanted(const struct channel *channel, const bool *is_off)
{
    unsigned count = 0;
    FOR_EACH (struct channel_site, site, channel->sites)
        count += any_group_is_on(site->groups, is_off);
    return count;
}

bool channels_withdraw(struct channels *channels, struct sampler *sampler, const bool *is_off)
{
    bool removes_others = false;

    FOR_EACH_POINTER (struct channel, channel, channels->all) {
        unsigned wanted = count_wanted(channel, is_off);
        if (channel->is_withdrawn || wanted == channel->sites->len)
            continue;
        channel->is_withdrawn = true;
        removes_others |= wanted > 0;
        sampler_withdraw(sampler, &channel->sampled);
    }
    return removes_others;
}

static void drop_unwanted_sites(struct channel *channel, const bool *is_off)
{
    for (unsigned i = channel->sites->len; i-- > 0;) {
        if (any_group_is_on(g_array_index(channel->sites, struct channel_site, i).groups, is_off))
            continue;
        g_array_remove_index(channel->sites, i);
        g_ptr_array_remove_index(channel->definitions, i);
    }
}

static bool is_file_written(const struct channel *channel)
{
    return __atomic_load_n(&channel->is_file_written, __ATOMIC_SEQ_CST);
}

bool channels_restore(struct channels *channels, struct sampler *sampler, const bool *is_off,
                      const struct attachment *attachment, GError **error)
{
    FOR_EACH_POINTER (struct channel, channel, channels->all) {
        if (!channel->is_withdrawn || !count_wanted(channel, is_off) || is_file_written(channel))
            continue;
        drop_unwanted_sites(channel, is_off);
        if (!channel_redefine(channels, channel, attachment, error) ||
            !sampler_restore(sampler, &channel->sampled, error))
            return false;
        channel->is_withdrawn = false;
        /* The thread that watches the leases may have found nothing to withdraw. */
        if (is_file_written(channel))
            sampler_withdraw(sampler, &channel->sampled);
    }
    return true;
}
