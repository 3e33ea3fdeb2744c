#include "span_sweeper.h"

#include "kernel/processes.h"

/* A sweep takes two system calls for each open call, so a long one is followed by a long rest. */
enum { LEAST_REST_MICROSECONDS = 200000, REST_PER_SWEEP = 20 };

struct sweep {
    const struct open_calls *calls;
    GHashTable *savers;   /* from a link's number to that of its probe */
    GHashTable *verdicts; /* from a task's id to whether it has ended */
    bool is_last;
};

static bool has_ended(const struct sweep *sweep, const struct entry_key *key)
{
    void *verdict;
    if (!sweep->calls->shares_pids || !key->task)
        return false;
    if (!g_hash_table_lookup_extended(sweep->verdicts, KEY(key->task), NULL, &verdict)) {
        verdict = KEY(task_has_ended((int)key->task));
        g_hash_table_insert(sweep->verdicts, KEY(key->task), verdict);
    }
    return verdict;
}

static bool visit_call(const void *key, const void *value, void *data)
{
    const struct sweep *sweep = data;
    const struct entry_key *call = key;
    size_t number = GPOINTER_TO_SIZE(g_hash_table_lookup(sweep->savers, KEY(call->link)));
    const struct probe *saver = sweep->calls->probes->pdata[number];
    struct hit_counts *counts = &sweep->calls->maps->loads[number].counts;
    bool is_over = has_ended(sweep, call);

    if (saver->ends_call && (is_over || sweep->is_last))
        __atomic_fetch_add(is_over ? &counts->unwound : &counts->open, 1, __ATOMIC_RELAXED);
    return is_over && !sweep->is_last;
}

static void visit_calls(const struct open_calls *calls, typeof(visit_call) *visit, void *data)
{
    const struct maps *maps = calls->maps;
    bpf_map_sweep(maps->descriptors[MAP_ENTRIES], sizeof(struct entry_key), maps->entry_bytes,
                  visit, data);
}

static bool has_table(const struct open_calls *calls)
{
    return calls->maps && calls->maps->descriptors[MAP_ENTRIES] >= 0;
}

static void run_sweep(struct sweep sweep)
{
    g_autoptr(GHashTable) savers = sweep.savers = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) verdicts G_GNUC_UNUSED = sweep.verdicts = g_hash_table_new(NULL, NULL);

    for (unsigned number = 0; number < sweep.calls->probes->len; number++) {
        const struct probe *probe = sweep.calls->probes->pdata[number];
        if (probe->is_save)
            g_hash_table_insert(savers, KEY(probe->link_number), KEY(number));
    }
    visit_calls(sweep.calls, visit_call, &sweep);
}

void open_calls_sweep(struct open_calls *calls)
{
    int64_t start = g_get_monotonic_time();
    if (!has_table(calls) || start < calls->next_sweep)
        return;
    run_sweep((struct sweep){.calls = calls});
    int64_t end = g_get_monotonic_time();
    calls->next_sweep = end + MAX(LEAST_REST_MICROSECONDS, REST_PER_SWEEP * (end - start));
}

void open_calls_finish(struct open_calls *calls)
{
    if (has_table(calls))
        run_sweep((struct sweep){.calls = calls, .is_last = true});
    calls->maps = NULL;
}

static bool forget_call(const void *key, const void *value, void *unused)
{
    return true;
}

void open_calls_forget(struct open_calls *calls)
{
    if (has_table(calls))
        visit_calls(calls, forget_call, NULL);
}
