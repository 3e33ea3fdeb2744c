#include "record/tree.h"

enum { LONGEST_WAIT_NANOSECONDS = 500000000 };

struct path {
    const char *function;
    struct path *parent;
    uint64_t self;
};

struct call {
    struct origin origin;
    const char *function;
    unsigned first_field, field_count;
    uint64_t in_callees;
    struct path *path;
    bool spans_gap;
};

struct thread {
    GArray *calls, *fields;
    unsigned shown;     /* how many of the calls have been shown: always the outermost */
    GHashTable *active; /* function -> how many of its calls are open */
    const char *comm;   /* interned, so that each call keeps the name of its time */
};

struct tree {
    struct tree_options options;
    GHashTable *threads, *totals, *paths;
    GPtrArray *path_order;
    uint64_t latest, latest_at_pause, call_count;
};

static void free_thread(void *data)
{
    struct thread *thread = data;
    g_array_unref(thread->calls);
    g_array_unref(thread->fields);
    g_hash_table_unref(thread->active);
    g_free(thread);
}

static unsigned hash_path(const void *data)
{
    const struct path *path = data;
    return ((GPOINTER_TO_SIZE(path->function) * 31 + GPOINTER_TO_SIZE(path->parent)) *
            0x9e3779b97f4a7c15) >>
           32;
}

static int same_path(const void *a, const void *b)
{
    const struct path *first = a, *second = b;
    return first->function == second->function && first->parent == second->parent;
}

struct tree *tree_new(const struct tree_options *options)
{
    struct tree *tree = g_new0(struct tree, 1);
    tree->options = *options;
    tree->threads = g_hash_table_new_full(NULL, NULL, NULL, free_thread);
    tree->totals = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    tree->paths = g_hash_table_new(hash_path, same_path);
    tree->path_order = g_ptr_array_new_with_free_func(g_free);
    return tree;
}

void tree_free(struct tree *tree)
{
    g_hash_table_unref(tree->threads);
    g_hash_table_unref(tree->totals);
    g_hash_table_unref(tree->paths);
    g_ptr_array_unref(tree->path_order);
    g_free(tree);
}

static struct thread *thread_of(struct tree *tree, const struct origin *origin)
{
    void *key = GINT_TO_POINTER(origin_thread(origin));
    struct thread *thread = g_hash_table_lookup(tree->threads, key);
    if (!thread) {
        thread = g_new(struct thread, 1);
        *thread = (struct thread){ARRAY_OF(struct call), ARRAY_OF(struct datum),
                                  .active = g_hash_table_new(NULL, NULL)};
        g_hash_table_insert(tree->threads, key, thread);
    }
    if (g_strcmp0(origin->comm, thread->comm) != 0)
        thread->comm = g_intern_string(origin->comm);
    tree->latest = MAX(tree->latest, origin->time);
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
    const struct datum *fields =
        call->field_count ? &g_array_index(thread->fields, struct datum, call->first_field) : NULL;
    return (struct tree_step){TREE_CALL, call->origin, call->function,
                              depth,     fields,       call->field_count};
}

static void show_calls(const struct tree *tree, struct thread *thread, unsigned count)
{
    for (; thread->shown < count && !is_too_deep(tree, thread->shown); thread->shown++) {
        struct tree_step step = step_for(thread, thread->shown);
        if (tree->options.step)
            tree->options.step(tree->options.state, &step);
    }
}

static struct path *path_below(struct tree *tree, struct path *parent, const char *function)
{
    struct path wanted = {function, parent}, *path = g_hash_table_lookup(tree->paths, &wanted);
    if (!path) {
        g_ptr_array_add(tree->path_order, path = g_memdup2(&wanted, sizeof(wanted)));
        g_hash_table_add(tree->paths, path);
    }
    return path;
}

/* Returns how many of the function's calls are open afterwards. */
static size_t count_active(struct thread *thread, const char *function, int change)
{
    size_t count = GPOINTER_TO_SIZE(g_hash_table_lookup(thread->active, function)) + change;
    g_hash_table_insert(thread->active, (void *)function, KEY(count));
    return count;
}

void tree_call(struct tree *tree, const struct origin *origin, const char *function,
               const struct datum *fields, unsigned field_count)
{
    struct thread *thread = thread_of(tree, origin);
    unsigned depth = thread->calls->len;
    struct call call = {*origin, function, thread->fields->len, field_count};

    call.origin.comm = thread->comm;
    if (!is_too_deep(tree, depth)) {
        tree->call_count++;
        count_active(thread, function, 1);
        if (tree->options.wants_paths)
            call.path = path_below(tree, depth ? call_at(thread, depth - 1)->path : NULL, function);
    }
    g_array_append_vals(thread->fields, fields, field_count);
    g_array_append_val(thread->calls, call);
    if (!tree->options.least_time && !is_too_deep(tree, depth))
        show_calls(tree, thread, depth + !tree->options.joins_leaves);
}

static void add_to_totals(struct tree *tree, struct thread *thread, unsigned depth,
                          uint64_t duration, bool is_outermost)
{
    const struct call *call = call_at(thread, depth);
    struct function_total *total = g_hash_table_lookup(tree->totals, call->function);
    uint64_t self = duration - MIN(call->in_callees, duration);

    if (!total) {
        total = g_memdup2(&(struct function_total){call->function}, sizeof(*total));
        g_hash_table_insert(tree->totals, (void *)call->function, total);
    }
    total->calls++;
    total->self += self;
    total->total += is_outermost ? duration : 0;
    if (call->path)
        call->path->self += self;
    if (depth)
        call_at(thread, depth - 1)->in_callees += duration;
}

static void end_call(struct tree *tree, struct thread *thread, const struct origin *origin,
                     const struct datum *value, enum tree_ending ending)
{
    unsigned depth = thread->calls->len - 1;
    const struct call *call = call_at(thread, depth);
    uint64_t duration = origin->time - MIN(call->origin.time, origin->time);
    bool is_outermost = !is_too_deep(tree, depth) && count_active(thread, call->function, -1) == 0;

    if (!is_too_deep(tree, depth) && duration >= tree->options.least_time) {
        bool is_leaf = tree->options.joins_leaves && thread->shown <= depth;
        add_to_totals(tree, thread, depth, duration, is_outermost);
        show_calls(tree, thread, depth + !is_leaf);
        struct tree_step step = step_for(thread, depth);
        step.kind = is_leaf ? TREE_LEAF : TREE_RETURN;
        step.origin = *origin;
        step.duration = duration;
        step.value = value;
        step.ending = ending;
        step.spans_gap = call->spans_gap;
        if (tree->options.step)
            tree->options.step(tree->options.state, &step);
    }
    g_array_set_size(thread->fields, call->first_field);
    g_array_set_size(thread->calls, depth);
    thread->shown = MIN(thread->shown, depth);
}

void tree_return(struct tree *tree, const struct origin *origin, const struct datum *value,
                 enum tree_ending ending)
{
    struct thread *thread = thread_of(tree, origin);
    if (thread->calls->len)
        end_call(tree, thread, origin, value, ending);
    if (!thread->calls->len)
        g_hash_table_remove(tree->threads, GINT_TO_POINTER(origin_thread(origin)));
}

#define FOR_EACH_THREAD(thread, tree)                                                              \
    GHashTableIter iterator;                                                                       \
    g_hash_table_iter_init(&iterator, (tree)->threads);                                            \
    for (struct thread * thread; g_hash_table_iter_next(&iterator, NULL, (void **)&thread);)

void tree_break(struct tree *tree)
{
    FOR_EACH_THREAD (thread, tree) {
        FOR_EACH (struct call, call, thread->calls)
            call->spans_gap = true;
    }
}

void tree_gap(struct tree *tree, uint64_t lost)
{
    FOR_EACH_THREAD (thread, tree) {
        if (!tree->options.least_time)
            show_calls(tree, thread, thread->calls->len);
    }
    tree_break(tree);
    if (tree->options.gap)
        tree->options.gap(tree->options.state, lost);
}

void tree_start(struct tree *tree)
{
    if (tree->options.started)
        tree->options.started(tree->options.state);
}

bool tree_pause(struct tree *tree)
{
    uint64_t now = g_get_monotonic_time() * 1000;
    FOR_EACH_THREAD (thread, tree) {
        unsigned count = thread->calls->len;
        /* Only in a lull: behind a backlog, an old call may be about to return. */
        if (!tree->options.least_time && count && tree->latest == tree->latest_at_pause &&
            now - call_at(thread, count - 1)->origin.time > LONGEST_WAIT_NANOSECONDS)
            show_calls(tree, thread, count);
    }
    tree->latest_at_pause = tree->latest;
    return (!tree->options.pause || tree->options.pause(tree->options.state)) &&
           !tree_is_full(tree);
}

bool tree_is_full(const struct tree *tree)
{
    return tree->options.most_calls && tree->call_count >= tree->options.most_calls;
}

void tree_finish(struct tree *tree)
{
    FOR_EACH_THREAD (thread, tree) {
        while (thread->calls->len) {
            struct origin origin = call_at(thread, thread->calls->len - 1)->origin;
            origin.time = tree->latest;
            end_call(tree, thread, &origin, NULL, ENDING_UNFINISHED);
        }
    }
}

static int compare_totals(const void *a, const void *b)
{
    const struct function_total *first = a, *second = b;
    return COMPARE(second->total, first->total) ?: strcmp(first->function, second->function);
}

GArray *tree_totals(const struct tree *tree)
{
    GArray *totals = ARRAY_OF(struct function_total);
    GHashTableIter iterator;
    void *total;
    for (g_hash_table_iter_init(&iterator, tree->totals);
         g_hash_table_iter_next(&iterator, NULL, &total);)
        g_array_append_vals(totals, total, 1);
    g_array_sort(totals, compare_totals);
    return totals;
}

void tree_each_path(const struct tree *tree,
                    void (*visit)(const GPtrArray *functions, uint64_t self))
{
    g_autoptr(GPtrArray) functions = g_ptr_array_new();
    FOR_EACH_POINTER (const struct path, path, tree->path_order) {
        int depth = 0;
        for (const struct path *at = path; at; at = at->parent)
            depth++;
        g_ptr_array_set_size(functions, depth);
        for (const struct path *at = path; at; at = at->parent)
            functions->pdata[--depth] = (void *)at->function;
        if (path->self)
            visit(functions, path->self);
    }
}
