#include "analyze/call_tree.h"

#include "stream/probe_clock.h"

enum { LONGEST_WAIT_NANOSECONDS = 500000000 };

struct path_key {
    const char *function;
    const struct path *parent;
};

struct path {
    struct row row; /* sums its own time */
    struct path_key key;
};

struct call {
    struct origin origin;
    const char *function;
    struct datum *fields; /* from data_copy(), or NULL */
    unsigned field_count;
    uint64_t in_callees;
    uint64_t earlier_overhead; /* its thread's, at the entry */
    struct path *path;
    bool is_outermost; /* of its function's open calls */
    bool spans_gap;
};

struct thread {
    GArray *calls;
    unsigned shown; /* how many of the calls have been shown: always the outermost */
    struct probe_clock clock;
    /* A call that has just left by a tail call, which has ended by the thread's next hit. */
    const char *jumper;
    uint64_t jumper_start;
    GHashTable *active; /* function -> how many of its calls are open */
    const char *comm;   /* interned, so that each call keeps the name of its time */
};

struct tree {
    struct tree_options options;
    GHashTable *threads;
    struct table *totals, *paths;
    GHashTable *untimed; /* functions, as tree_untimed_functions() gives them */
    uint64_t latest, latest_at_pause, call_count, long_call_count;
};

static void clear_call(void *call)
{
    g_clear_pointer(&((struct call *)call)->fields, g_rc_box_release);
}

static void free_thread(void *data)
{
    struct thread *thread = data;
    g_array_unref(thread->calls);
    g_hash_table_unref(thread->active);
    g_free(thread);
}

static void clear_total(void *total)
{
    distribution_clear(&((struct function_total *)total)->durations);
}

struct tree *tree_new(const struct tree_options *options)
{
    struct tree *tree = g_new0(struct tree, 1);
    tree->options = *options;
    tree->threads = g_hash_table_new_full(NULL, NULL, NULL, free_thread);
    tree->untimed = g_hash_table_new(NULL, NULL);
    tree->totals = table_new(sizeof(struct function_total), clear_total);
    tree->paths = table_new(sizeof(struct path), NULL);
    return tree;
}

void tree_free(struct tree *tree)
{
    g_hash_table_unref(tree->threads);
    g_hash_table_unref(tree->untimed);
    table_free(tree->totals);
    table_free(tree->paths);
    g_free(tree);
}

static void settle_jumper(struct tree *tree, struct thread *thread, uint64_t latest_end)
{
    if (thread->jumper && latest_end - thread->jumper_start >= tree->options.least_time)
        g_hash_table_add(tree->untimed, (void *)thread->jumper);
    thread->jumper = NULL;
}

static struct thread *thread_of(struct tree *tree, const struct origin *origin)
{
    void *key = origin_stack_key(origin);
    struct thread *thread = g_hash_table_lookup(tree->threads, key);
    if (!thread) {
        thread = g_new(struct thread, 1);
        *thread =
            (struct thread){.calls = ARRAY_OF(struct call), .active = g_hash_table_new(NULL, NULL)};
        g_array_set_clear_func(thread->calls, clear_call);
        g_hash_table_insert(tree->threads, key, thread);
    }
    if (g_strcmp0(origin->comm, thread->comm) != 0)
        thread->comm = g_intern_string(origin->comm);
    tree->latest = MAX(tree->latest, origin->time);
    settle_jumper(tree, thread, origin->time);
    return thread;
}

static struct call *call_at(const struct thread *thread, unsigned depth)
{
    return &g_array_index(thread->calls, struct call, depth);
}

static bool is_too_deep(const struct tree *tree, unsigned depth)
{
    return tree->options.depth && depth >= tree->options.depth;
}

static struct tree_step step_for(const struct thread *thread, unsigned depth)
{
    const struct call *call = call_at(thread, depth);
    return (struct tree_step){.kind = TREE_CALL,
                              .origin = call->origin,
                              .function = call->function,
                              .depth = depth,
                              .fields = call->fields,
                              .field_count = call->field_count};
}

static void show_calls(const struct tree *tree, struct thread *thread, unsigned count)
{
    for (; thread->shown < count && !is_too_deep(tree, thread->shown); thread->shown++) {
        struct tree_step step = step_for(thread, thread->shown);
        if (tree->options.step)
            tree->options.step(tree->options.state, &step);
    }
}

static struct path *path_below(struct tree *tree, const struct path *parent, const char *function)
{
    struct path_key key = {.function = function, .parent = parent};
    struct path *path = table_row(tree->paths, bytes_at(&key, sizeof(key)));
    path->key = key;
    return path;
}

/* Returns how many of the function's calls are open afterwards. */
static size_t count_active(struct thread *thread, const char *function, int change)
{
    size_t count = GPOINTER_TO_SIZE(g_hash_table_lookup(thread->active, function)) + change;
    g_hash_table_insert(thread->active, (void *)function, KEY(count));
    return count;
}

static void take_call(void *state, const struct origin *origin, const char *function,
                      const struct datum *fields, unsigned field_count)
{
    struct tree *tree = state;
    struct thread *thread = thread_of(tree, origin);
    unsigned depth = thread->calls->len;
    struct call call = {.origin = *origin,
                        .function = function,
                        .earlier_overhead = probe_clock_advance(&thread->clock, origin)};

    if (field_count && tree->options.step && !is_too_deep(tree, depth)) {
        call.fields = data_copy(fields, field_count);
        call.field_count = field_count;
    }
    call.origin.comm = thread->comm;
    if (!is_too_deep(tree, depth)) {
        tree->call_count++;
        call.is_outermost = count_active(thread, function, 1) == 1;
        if (tree->options.wants_paths)
            call.path = path_below(tree, depth ? call_at(thread, depth - 1)->path : NULL, function);
    }
    g_array_append_val(thread->calls, call);
    if (!tree->options.least_time && !is_too_deep(tree, depth))
        show_calls(tree, thread, tree->options.joins_leaves ? depth : depth + 1);
}

static void add_to_totals(struct tree *tree, struct thread *thread, unsigned depth,
                          uint64_t duration, uint64_t overhead)
{
    const struct call *call = call_at(thread, depth);
    struct function_total *total =
        table_row(tree->totals, bytes_at(&call->function, sizeof(call->function)));
    uint64_t self = duration - MIN(call->in_callees, duration);

    total->function = call->function;
    total->row.count++;
    total->row.sum += call->is_outermost ? duration : 0;
    total->overhead += call->is_outermost ? overhead : 0;
    total->self += self;
    distribution_add_one(&total->durations, duration);
    if (call->path)
        call->path->row.sum += self;
    if (depth)
        call_at(thread, depth - 1)->in_callees += duration;
}

static void end_call(struct tree *tree, struct thread *thread, const struct origin *origin,
                     const struct datum *value, enum call_ending ending)
{
    unsigned depth = thread->calls->len - 1;
    const struct call *call = call_at(thread, depth);
    uint64_t duration = origin->time - MIN(call->origin.time, origin->time);
    uint64_t overhead =
        MIN(probe_clock_advance(&thread->clock, origin) - call->earlier_overhead, duration);

    if (!is_too_deep(tree, depth))
        count_active(thread, call->function, -1);
    if (!is_too_deep(tree, depth) && duration - overhead >= tree->options.least_time) {
        bool is_leaf = tree->options.joins_leaves && thread->shown <= depth;
        tree->long_call_count++;
        add_to_totals(tree, thread, depth, duration, overhead);
        show_calls(tree, thread, is_leaf ? depth : depth + 1);
        struct tree_step step = step_for(thread, depth);
        step.kind = is_leaf ? TREE_LEAF : TREE_RETURN;
        step.origin = *origin;
        step.duration = duration;
        step.overhead = overhead;
        step.value = value;
        step.ending = ending;
        step.spans_gap = call->spans_gap;
        if (tree->options.step)
            tree->options.step(tree->options.state, &step);
    }
    if (ending == ENDING_TAIL_CALL && !is_too_deep(tree, depth)) {
        thread->jumper = call->function;
        thread->jumper_start = call->origin.time;
    }
    g_array_set_size(thread->calls, depth);
    thread->shown = MIN(thread->shown, depth);
}

static void take_ending(void *state, const struct origin *origin, const struct datum *value,
                        enum call_ending ending)
{
    struct tree *tree = state;
    struct thread *thread = thread_of(tree, origin);
    if (thread->calls->len)
        end_call(tree, thread, origin, value, ending);
    if (thread->calls->len)
        return;
    settle_jumper(tree, thread, UINT64_MAX);
    g_hash_table_remove(tree->threads, origin_stack_key(origin));
}

#define FOR_EACH_THREAD(thread, tree)                                                              \
    GHashTableIter iterator;                                                                       \
    g_hash_table_iter_init(&iterator, (tree)->threads);                                            \
    for (struct thread * thread; g_hash_table_iter_next(&iterator, NULL, (void **)&thread);)

static void take_break(void *state)
{
    struct tree *tree = state;
    FOR_EACH_THREAD (thread, tree) {
        FOR_EACH (struct call, call, thread->calls)
            call->spans_gap = true;
    }
}

static void take_loss(void *state, uint64_t lost)
{
    struct tree *tree = state;
    FOR_EACH_THREAD (thread, tree) {
        if (!tree->options.least_time)
            show_calls(tree, thread, thread->calls->len);
    }
    take_break(tree);
    if (tree->options.gap)
        tree->options.gap(tree->options.state, lost);
}

static bool is_full(void *state)
{
    struct tree *tree = state;
    return tree->options.most_calls && tree->call_count >= tree->options.most_calls;
}

static bool take_pause(void *state)
{
    struct tree *tree = state;
    uint64_t now = g_get_monotonic_time() * 1000;
    FOR_EACH_THREAD (thread, tree) {
        unsigned count = thread->calls->len;
        /* Only in a lull: behind a backlog, an old call may be about to return. */
        if (!tree->options.least_time && count && tree->latest == tree->latest_at_pause &&
            now - call_at(thread, count - 1)->origin.time > LONGEST_WAIT_NANOSECONDS)
            show_calls(tree, thread, count);
    }
    tree->latest_at_pause = tree->latest;
    return !is_full(tree);
}

struct call_sink tree_sink(struct tree *tree)
{
    return (struct call_sink){.called = take_call,
                              .ended = take_ending,
                              .is_full = is_full,
                              .broken = take_break,
                              .lost = take_loss,
                              .pause = take_pause,
                              .state = tree};
}

void tree_finish(struct tree *tree)
{
    FOR_EACH_THREAD (thread, tree) {
        settle_jumper(tree, thread, UINT64_MAX);
        while (thread->calls->len) {
            struct origin origin = call_at(thread, thread->calls->len - 1)->origin;
            origin.time = tree->latest;
            end_call(tree, thread, &origin, NULL, ENDING_UNFINISHED);
        }
    }
}

uint64_t tree_count_all_hidden(const struct tree *tree)
{
    return tree->long_call_count ? 0 : tree->call_count;
}

GPtrArray *tree_untimed_functions(const struct tree *tree)
{
    GPtrArray *names = g_ptr_array_new();
    GHashTableIter iterator;

    g_hash_table_iter_init(&iterator, tree->untimed);
    for (void *name; g_hash_table_iter_next(&iterator, &name, NULL);)
        g_ptr_array_add(names, name);
    g_ptr_array_sort(names, compare_strings);
    return names;
}

static int compare_totals(const struct row *a, const struct row *b)
{
    const struct function_total *first = (const void *)a, *second = (const void *)b;
    return COMPARE(b->sum, a->sum) ?: strcmp(first->function, second->function);
}

GPtrArray *tree_totals(const struct tree *tree)
{
    return table_rows(tree->totals, compare_totals);
}

void tree_each_path(const struct tree *tree,
                    void (*visit)(const GPtrArray *functions, uint64_t self))
{
    g_autoptr(GPtrArray) paths = table_rows(tree->paths, NULL);
    g_autoptr(GPtrArray) functions = g_ptr_array_new();

    FOR_EACH_POINTER (const struct path, path, paths) {
        int depth = 0;
        for (const struct path *at = path; at; at = at->key.parent)
            depth++;
        g_ptr_array_set_size(functions, depth);
        for (const struct path *at = path; at; at = at->key.parent)
            functions->pdata[--depth] = (void *)at->key.function;
        if (path->row.sum)
            visit(functions, path->row.sum);
    }
}
