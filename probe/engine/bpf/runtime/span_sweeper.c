#include "span_sweeper.h"

#include "kernel/processes.h"

/* A sweep makes two system calls for each span, so a long sweep is followed by a long pause. */
enum { LEAST_PAUSE_MICROSECONDS = 200000, PAUSE_PER_SWEEP = 20 };

struct sweep {
    const struct span_sweeper *sweeper;
    enum sweep_kind kind;
    GHashTable *openers;   /* Maps a kind of span to the number of the probe that opens it. */
    GHashTable *has_ended; /* Caches the answer for each task id. */
};

static bool owner_has_ended(const struct sweep *sweep, uint32_t owner)
{
    void *answer;
    if (!sweep->sweeper->shares_pids || !owner)
        return false;
    if (!g_hash_table_lookup_extended(sweep->has_ended, KEY(owner), NULL, &answer)) {
        answer = KEY(task_has_ended((int)owner));
        g_hash_table_insert(sweep->has_ended, KEY(owner), answer);
    }
    return answer;
}

/* A span of an ended task can never close. It is kept only if it is to be listed. */
static bool visit_paired_span(const struct sweep *sweep, const struct span_key *span,
                              const struct record_header *opening)
{
    const struct probe *opener = sweep->sweeper->probes->pdata[opening->probe];
    struct span_counts *counts = &sweep->sweeper->maps->counters[opening->probe].counts.spans;
    bool is_final = sweep->kind == SWEEP_FINAL;
    bool is_deleted = !is_final && !opener->watch.span->pairing->lists_open &&
                      owner_has_ended(sweep, span->owner);

    if (is_final || is_deleted)
        __atomic_fetch_add(&counts->open, 1, __ATOMIC_RELAXED);
    return is_deleted;
}

/* System calls share kinds of span, and the first word of the key has the call's address. */
static void *key_of_opener(unsigned kind, uint64_t system_call)
{
    return KEY(system_call << sizeof(kind) * CHAR_BIT | kind);
}

static size_t opener_of(const struct sweep *sweep, const struct span_key *span)
{
    void *number = NULL;
    if (!g_hash_table_lookup_extended(sweep->openers, key_of_opener(span->kind, 0), NULL, &number))
        number = g_hash_table_lookup(sweep->openers, key_of_opener(span->kind, span->words[0]));
    return GPOINTER_TO_SIZE(number);
}

/* Returns whether to delete the span. */
static bool visit_span(const void *key, const void *value, void *data)
{
    const struct sweep *sweep = data;
    const struct span_key *span = key;
    /* The probes of these are never paused, and an unfinished call, wait or object is no loss. */
    if (span->kind == (uint32_t)SPAN_INSIDE_PROGRAM || span->kind == (uint32_t)SPAN_INSIDE_KERNEL ||
        span->kind == (uint32_t)SPAN_OF_WAIT || span->kind == (uint32_t)SPAN_OF_OBJECT)
        return owner_has_ended(sweep, span->owner);
    if (span->kind == SPAN_OF_GATE || sweep->kind == SWEEP_DISCARD)
        return span->kind != SPAN_OF_GATE;
    if (is_kind_of_pairing(span->kind))
        return visit_paired_span(sweep, span, value);

    size_t number = opener_of(sweep, span);
    const struct probe *opener = sweep->sweeper->probes->pdata[number];
    struct hit_counts *counts = &sweep->sweeper->maps->counters[number].counts;
    bool has_ended = owner_has_ended(sweep, span->owner), is_final = sweep->kind == SWEEP_FINAL;

    if ((opener->retry_kind || (opener->ends_call && !opener->saved_event)) &&
        (has_ended || is_final))
        __atomic_fetch_add(has_ended ? &counts->unwound : &counts->open, 1, __ATOMIC_RELAXED);
    return has_ended && !is_final;
}

void spans_sweep(struct span_sweeper *sweeper, enum sweep_kind kind)
{
    const struct maps *maps = sweeper->maps;
    int64_t start = g_get_monotonic_time();
    if (!maps || (kind == SWEEP_PERIODIC && start < sweeper->next_sweep))
        return;

    g_autoptr(GHashTable) openers = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) has_ended = g_hash_table_new(NULL, NULL);
    bool has_edges = false;
    struct sweep sweep = {
        .sweeper = sweeper, .kind = kind, .openers = openers, .has_ended = has_ended};
    for (unsigned number = 0; number < sweeper->probes->len; number++) {
        const struct probe *probe = sweeper->probes->pdata[number];
        unsigned opened = probe->is_save ? probe->span_kind : probe->retry_kind;
        if (probe_opens_spans(probe))
            opened = SPAN_OF_PAIRING;
        has_edges |= probe->watch.edge != NULL;
        if (opened && !probe->is_retry)
            g_hash_table_insert(openers, key_of_opener(opened, probe->entry_address), KEY(number));
    }
    if (g_hash_table_size(openers) || has_edges)
        bpf_map_sweep(maps->descriptors[MAP_SPANS], sizeof(struct span_key), maps->span_bytes,
                      visit_span, &sweep);
    int64_t end = g_get_monotonic_time();
    sweeper->next_sweep = end + MAX(LEAST_PAUSE_MICROSECONDS, PAUSE_PER_SWEEP * (end - start));
    if (kind == SWEEP_FINAL)
        sweeper->maps = NULL;
}
