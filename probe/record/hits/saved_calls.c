#include "saved_calls.h"

struct saved_calls {
    /* Each maps an origin_stack_key() to a set of struct saved_call, which is never empty. */
    GHashTable *threads, *goroutines;
    /* A frame in the kernel is one task's alone, and an exec can change that task's id. */
    GHashTable *in_kernel;
    size_t count, most;
    unreturned_handler *handler;
    void *state;
};

#define FOR_EACH_CALL(call, set)                                                                   \
    GHashTableIter iterator;                                                                       \
    g_hash_table_iter_init(&iterator, set);                                                        \
    for (struct saved_call * call; g_hash_table_iter_next(&iterator, (void **)&call, NULL);)

static unsigned hash_call(const void *call)
{
    return g_int64_hash(&((const struct saved_call *)call)->frame);
}

static int is_same_call(const void *a, const void *b)
{
    const struct saved_call *first = a, *second = b;
    return first->frame == second->frame && first->entry == second->entry;
}

void saved_call_free(void *call)
{
    g_clear_pointer(&((struct saved_call *)call)->parameters, g_rc_box_release);
    g_free(call);
}

static GHashTable *new_set(void)
{
    return g_hash_table_new_full(hash_call, is_same_call, saved_call_free, NULL);
}

struct saved_calls *saved_calls_new(size_t most, unreturned_handler *handler, void *state)
{
    struct saved_calls *calls = g_new(struct saved_calls, 1);
    *calls = (struct saved_calls){
        .threads = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_hash_table_unref),
        .goroutines = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_hash_table_unref),
        .in_kernel = new_set(),
        .most = most,
        .handler = handler,
        .state = state};
    return calls;
}

void saved_calls_free(struct saved_calls *calls)
{
    g_hash_table_unref(calls->threads);
    g_hash_table_unref(calls->goroutines);
    g_hash_table_unref(calls->in_kernel);
    g_free(calls);
}

static GHashTable *sets_of(const struct saved_calls *calls, const struct origin *origin)
{
    return origin->goroutine ? calls->goroutines : calls->threads;
}

/* NULL if the thread or goroutine has no open call. */
static GHashTable *set_of(const struct saved_calls *calls, const struct origin *origin,
                          const struct binding *entry)
{
    return entry->is_uprobe ? g_hash_table_lookup(sets_of(calls, origin), origin_stack_key(origin))
                            : calls->in_kernel;
}

struct saved_call *saved_calls_take(struct saved_calls *calls, const struct origin *origin,
                                    const struct binding *entry, uint64_t frame)
{
    GHashTable *set = set_of(calls, origin, entry);
    struct saved_call sought = {.entry = entry, .frame = frame};
    void *call;

    if (!set || !g_hash_table_steal_extended(set, &sought, &call, NULL))
        return NULL;
    calls->count--;
    if (set != calls->in_kernel && !g_hash_table_size(set))
        g_hash_table_remove(sets_of(calls, origin), origin_stack_key(origin));
    return call;
}

static void tell_of_ending(const struct saved_calls *calls, struct saved_call *call)
{
    call->has_ended = true;
    calls->handler(calls->state, call);
}

bool saved_calls_add(struct saved_calls *calls, const struct origin *origin, struct saved_call call)
{
    g_autoptr(SavedCall) kept = g_memdup2(&call, sizeof(call));
    g_autoptr(SavedCall) earlier = saved_calls_take(calls, origin, call.entry, call.frame);

    if (earlier && !call.entry->loops_to_entry)
        tell_of_ending(calls, earlier);
    if (calls->count >= calls->most)
        return false;
    GHashTable *set = set_of(calls, origin, call.entry);
    if (!set) {
        set = new_set();
        g_hash_table_insert(sets_of(calls, origin), origin_stack_key(origin), set);
    }
    kept->pid = origin->pid;
    kept->tid = origin->tid;
    g_hash_table_add(set, g_steal_pointer(&kept));
    calls->count++;
    return true;
}

unsigned saved_calls_count_outer_frames(const struct saved_calls *calls,
                                        const struct origin *origin, uint64_t frame)
{
    GHashTable *set = g_hash_table_lookup(sets_of(calls, origin), origin_stack_key(origin));
    if (!set)
        return 0;
    g_autoptr(GHashTable) frames = g_hash_table_new(NULL, NULL);
    FOR_EACH_CALL (call, set) {
        if (call->frame > frame)
            g_hash_table_add(frames, KEY(call->frame));
    }
    return g_hash_table_size(frames);
}

static void inherit(struct saved_calls *calls, GHashTable *parents, const struct task_note *note)
{
    struct origin child = {.pid = note->pid, .tid = note->tid};
    FOR_EACH_CALL (call, parents) {
        struct saved_call copy = *call;
        copy.is_inherited = true;
        copy.parameters = call->parameters ? g_rc_box_acquire(call->parameters) : NULL;
        saved_calls_add(calls, &child, copy);
    }
}

static void end_set(struct saved_calls *calls, GHashTable *set)
{
    FOR_EACH_CALL (call, set)
        tell_of_ending(calls, call);
    calls->count -= g_hash_table_size(set);
}

static int pid_of_set(GHashTable *set)
{
    FOR_EACH_CALL (call, set)
        return call->pid;
    return 0;
}

static void end_goroutines(struct saved_calls *calls, int pid)
{
    GHashTableIter sets;
    g_hash_table_iter_init(&sets, calls->goroutines);
    for (GHashTable *set; g_hash_table_iter_next(&sets, NULL, (void **)&set);) {
        if (pid_of_set(set) != pid)
            continue;
        end_set(calls, set);
        g_hash_table_iter_remove(&sets);
    }
}

/* These stay in the table, because the kernel notes an exit some calls before the task's last. */
static void mark_kernel_calls(struct saved_calls *calls, int tid)
{
    FOR_EACH_CALL (call, calls->in_kernel)
        call->has_ended |= call->tid == tid;
}

void saved_calls_note(struct saved_calls *calls, const struct task_note *note)
{
    bool is_fork = note->change == TASK_STARTED && note->pid != note->parent_pid &&
                   note->tid != note->parent_tid;
    if (!is_fork && note->change != TASK_ENDED && note->change != TASK_EXECUTED)
        return;

    void *key = GINT_TO_POINTER(is_fork ? note->parent_tid : note->tid);
    GHashTable *set = g_hash_table_lookup(calls->threads, key);
    if (is_fork) {
        if (set)
            inherit(calls, set, note);
        return;
    }
    if (set)
        end_set(calls, set);
    g_hash_table_remove(calls->threads, key);
    if (note->tid == note->pid)
        end_goroutines(calls, note->pid);
    if (note->change == TASK_ENDED)
        mark_kernel_calls(calls, note->tid);
}

void saved_calls_forget(struct saved_calls *calls)
{
    g_hash_table_remove_all(calls->threads);
    g_hash_table_remove_all(calls->goroutines);
    g_hash_table_remove_all(calls->in_kernel);
    calls->count = 0;
}

static void tell_of_set(void *key, void *set, void *data)
{
    const struct saved_calls *calls = data;
    FOR_EACH_CALL (call, set)
        calls->handler(calls->state, call);
}

void saved_calls_finish(struct saved_calls *calls)
{
    g_hash_table_foreach(calls->threads, tell_of_set, calls);
    g_hash_table_foreach(calls->goroutines, tell_of_set, calls);
    tell_of_set(NULL, calls->in_kernel, calls);
    saved_calls_forget(calls);
}
