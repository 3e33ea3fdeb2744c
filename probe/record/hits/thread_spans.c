#include "thread_spans.h"

void *thread_span_open(struct span_table *table, const struct origin *origin, uint64_t frame,
                       const void *kind)
{
    struct span_id id = {.owner = origin_thread_key(origin), .key = frame, .kind = kind};
    struct open_span *span = span_open(table, id);

    if (span)
        ((struct thread_spans *)span->owner)->latest = *origin;
    return span;
}

static bool is_goroutine_of(const void *thread, const void *pid)
{
    const struct origin *latest = &((const struct thread_spans *)thread)->latest;
    return latest->goroutine && latest->pid == *(const int *)pid;
}

GPtrArray *threads_ending_with(const struct span_table *table, const struct origin *origin)
{
    GPtrArray *threads = origin->tid == origin->pid
                             ? span_owners(table, is_goroutine_of, &origin->pid)
                             : g_ptr_array_new();
    struct thread_spans *own = span_owner(table, origin_thread_key(origin));

    if (own)
        g_ptr_array_insert(threads, 0, own);
    return threads;
}

const struct thread_spans *thread_forked_in(const struct span_table *table,
                                            const struct task_note *note)
{
    bool is_fork = note->change == TASK_STARTED && note->pid != note->parent_pid &&
                   note->tid != note->parent_tid;
    return is_fork ? span_owner(table, origin_thread_key(&(struct origin){.tid = note->parent_tid}))
                   : NULL;
}

bool is_too_deep_for_return_probe(const struct span_table *table, const struct origin *origin,
                                  uint64_t frame)
{
    enum { MOST_USER_RETURNS = 64 };
    const struct span_owner *thread = span_owner(table, origin_thread_key(origin));
    if (!thread || thread->count < MOST_USER_RETURNS)
        return false;

    g_autoptr(GHashTable) outer_frames = g_hash_table_new(NULL, NULL);
    FOR_EACH_SPAN (const struct open_span, span, thread) {
        if (span->key > frame)
            g_hash_table_add(outer_frames, KEY(span->key));
    }
    return g_hash_table_size(outer_frames) >= MOST_USER_RETURNS;
}
