#include "analyze/call_tree.h"

#include "stream/held_calls.h"
#include "stream/probe_clock.h"

/* A call waits at most this long to learn whether it is a leaf. */
#define LONGEST_WAIT_NANOSECONDS (TICK_HORIZON_NANOSECONDS / 2)

struct path_key {
    const char *function;
    const struct path *parent;
};

struct path {
    struct row row;
    struct code_frame code;
    const struct path *parent;
};

struct call {
    struct held_call held;
    uint64_t in_callees;
    uint64_t earlier_overhead; /* its thread's, at the entry */
    struct path *path;
    bool is_outermost; /* of its function's open calls */
    bool is_shown;     /* If so, every call that encloses it is too. */
    bool spans_gap;
};

struct thread {
    struct span_owner owner;
    struct probe_clock clock;
    /* A function that has just left by a tail call, which has ended by the thread's next hit. */
    const char *tail_caller;
    uint64_t tail_caller_start;
    GHashTable *active; /* the set of functions that have an open call; or NULL */
};

struct call_tree {
    struct tree_options options;
    struct event_sink *next;
    struct span_table *calls;
    struct table *totals, *paths;
    struct function_total *latest_total; /* or NULL */
    GHashTable *untimed;                 /* the set that call_tree_untimed_functions() lists */
    uint64_t latest, latest_at_tick, call_count, long_call_count;
};

static void clear_thread(void *thread)
{
    g_clear_pointer(&((struct thread *)thread)->active, g_hash_table_unref);
}

static void clear_total(void *total)
{
    distribution_clear(&((struct function_total *)total)->durations);
}

struct call_tree *call_tree_new(struct arena *arena, struct tree_options options,
                                struct event_sink *next)
{
    struct call_tree *tree = arena_allocate(arena, sizeof(*tree));

    tree->options = options;
    tree->next = next;
    tree->calls =
        held_calls_new(arena, (struct span_table_options){.span_size = sizeof(struct call),
                                                          .owner_size = sizeof(struct thread),
                                                          .clear_owner = clear_thread});
    tree->totals = ADOPT(arena, table_new(sizeof(struct function_total), clear_total), table_free);
    tree->paths = ADOPT(arena, table_new(sizeof(struct path), NULL), table_free);
    tree->untimed = ADOPT(arena, g_hash_table_new(NULL, NULL), g_hash_table_unref);
    return tree;
}

static struct thread *thread_of(const struct call *call)
{
    return (struct thread *)call->held.span.owner;
}

static struct call *caller_of(const struct call *call)
{
    return (struct call *)call->held.span.outer;
}

static const char *function_of(const struct call *call)
{
    return call->held.event.site->function;
}

static bool is_too_deep(const struct call_tree *tree, size_t depth)
{
    return tree->options.depth && depth >= tree->options.depth;
}

static void settle_tail_call(struct call_tree *tree, struct thread *thread, uint64_t latest_end)
{
    if (thread->tail_caller && latest_end - thread->tail_caller_start >= tree->options.least_time)
        g_hash_table_add(tree->untimed, (void *)thread->tail_caller);
    thread->tail_caller = NULL;
}

/* Shows the call, which may be NULL, after the calls that enclose it. */
static void show_calls(const struct call_tree *tree, struct call *last)
{
    struct call *call = last;

    if (!last || last->is_shown || !tree->options.shows_calls)
        return;
    while (caller_of(call) && !caller_of(call)->is_shown)
        call = caller_of(call);
    for (; !last->is_shown; call = (struct call *)call->held.span.inner) {
        call->is_shown = true;
        if (!is_too_deep(tree, call->held.event.depth))
            sink_take(tree->next, &call->held.event);
    }
}

static struct path *path_of(struct call_tree *tree, const struct call *call)
{
    const struct event_site *site = call->held.event.site;
    struct path_key key = {.function = site->function,
                           .parent = caller_of(call) ? caller_of(call)->path : NULL};
    struct path *path = table_row(tree->paths, bytes_at(&key, sizeof(key)));

    path->parent = key.parent;
    path->code =
        (struct code_frame){.function = site->function, .file = site->file, .line = site->line};
    return path;
}

static bool is_outermost_of_function(const struct call *call)
{
    struct thread *thread = thread_of(call);

    if (caller_of(call) && function_of(caller_of(call)) == function_of(call))
        return false;
    thread->active = thread->active ?: g_hash_table_new(NULL, NULL);
    return g_hash_table_add(thread->active, (void *)function_of(call));
}

static void begin_call(struct call_tree *tree, struct event event)
{
    const struct call *outer = held_calls_innermost(tree->calls, &event);

    event.depth = outer ? thread_of(outer)->owner.count : 0;
    if (!tree->options.shows_calls || is_too_deep(tree, event.depth))
        event.field_count = 0;
    struct call *call = held_calls_open(tree->calls, &event);
    struct thread *thread = thread_of(call);

    settle_tail_call(tree, thread, event.origin.time);
    call->earlier_overhead = probe_clock_advance(&thread->clock, &event.origin);
    if (is_too_deep(tree, event.depth))
        return;
    tree->call_count++;
    call->in_callees = event.skipped_time;
    call->is_outermost = is_outermost_of_function(call);
    call->path = tree->options.wants_paths ? path_of(tree, call) : NULL;
    if (!tree->options.least_time)
        show_calls(tree,
                   tree->options.joins_leaves && !event.skipped_time ? caller_of(call) : call);
}

static void add_to_totals(struct call_tree *tree, const struct call *call, const struct event *end)
{
    const char *function = function_of(call);
    struct function_total *total =
        tree->latest_total && tree->latest_total->function == function
            ? tree->latest_total
            : table_row(tree->totals, bytes_at(&function, sizeof(function)));
    uint64_t self = end->duration - MIN(call->in_callees, end->duration);

    tree->latest_total = total;
    tree->long_call_count++;
    total->function = function;
    total->row.count++;
    total->row.sum += call->is_outermost ? end->duration : 0;
    total->overhead += call->is_outermost ? end->overhead : 0;
    total->self += self;
    if (end->ending == ENDING_RETURNED && !end->spans_gap)
        distribution_add_one(&total->durations, end->duration);
    if (call->path) {
        call->path->row.count++;
        call->path->row.sum += self;
    }
    if (caller_of(call))
        caller_of(call)->in_callees += end->duration;
}

static void show_return(const struct call_tree *tree, struct call *call, struct event *end)
{
    const struct event *start = &call->held.event;

    end->site = start->site;
    end->depth = start->depth;
    end->fields = start->fields;
    end->field_count = start->field_count;
    end->is_leaf = tree->options.joins_leaves && !call->is_shown && !start->skipped_time;
    show_calls(tree, end->is_leaf ? caller_of(call) : call);
    if (tree->options.shows_calls)
        sink_take(tree->next, end);
}

static void end_call(struct call_tree *tree, struct call *call, struct event end)
{
    struct thread *thread = thread_of(call);
    uint64_t start_time = call->held.event.origin.time;
    uint64_t overhead = probe_clock_advance(&thread->clock, &end.origin) - call->earlier_overhead;

    settle_tail_call(tree, thread, end.origin.time);
    end.duration = end.origin.time - MIN(start_time, end.origin.time);
    end.overhead = MIN(overhead, end.duration);
    end.spans_gap |= call->spans_gap;
    if (!is_too_deep(tree, call->held.event.depth)) {
        if (call->is_outermost)
            g_hash_table_remove(thread->active, function_of(call));
        if (end.duration - end.overhead >= tree->options.least_time) {
            add_to_totals(tree, call, &end);
            show_return(tree, call, &end);
        }
        thread->tail_caller = end.ending == ENDING_TAIL_CALL ? function_of(call) : NULL;
        thread->tail_caller_start = start_time;
    }
    if (!caller_of(call))
        settle_tail_call(tree, thread, UINT64_MAX);
    span_close(tree->calls, call);
}

static void finish_thread(struct call_tree *tree, struct thread *thread)
{
    settle_tail_call(tree, thread, UINT64_MAX);
    for (struct call *call = (struct call *)thread->owner.innermost, *caller; call; call = caller) {
        struct event end = {
            .kind = EVENT_RETURN, .origin = call->held.event.origin, .ending = ENDING_UNFINISHED};

        caller = caller_of(call);
        end.origin.time = tree->latest;
        end_call(tree, call, end);
    }
}

/* Behind a backlog an old call may be about to return, so only a lull shows that it is slow. */
static bool has_waited_long(const struct call_tree *tree, const struct call *call, uint64_t now)
{
    return tree->latest == tree->latest_at_tick &&
           now - call->held.event.origin.time > LONGEST_WAIT_NANOSECONDS;
}

static void update_thread(struct call_tree *tree, struct thread *thread, const struct event *event)
{
    struct call *innermost = (struct call *)thread->owner.innermost;
    bool is_due =
        event->kind == EVENT_LOST ||
        (event->kind == EVENT_TICK && has_waited_long(tree, innermost, event->origin.time));

    if (is_due && !tree->options.least_time)
        show_calls(tree, innermost);
    if (event->kind == EVENT_GAP || event->kind == EVENT_LOST) {
        for (struct call *call = innermost; call && !call->spans_gap; call = caller_of(call))
            call->spans_gap = true;
    }
    if (event->kind == EVENT_END)
        finish_thread(tree, thread);
}

bool call_tree_take(void *state, const struct event *event)
{
    struct call_tree *tree = state;

    if (event->kind == EVENT_CALL || event->kind == EVENT_RETURN)
        tree->latest = MAX(tree->latest, event->origin.time);
    if (event->kind == EVENT_CALL)
        begin_call(tree, *event);
    struct call *ending =
        event->kind == EVENT_RETURN ? held_calls_innermost(tree->calls, event) : NULL;
    if (ending)
        end_call(tree, ending, *event);
    if (!event_is_about_recording(event))
        return !tree->next->is_closed;

    g_autoptr(GPtrArray) threads = span_owners(tree->calls, NULL, NULL);
    FOR_EACH_POINTER (struct thread, thread, threads)
        update_thread(tree, thread, event);
    if (event->kind == EVENT_TICK)
        tree->latest_at_tick = tree->latest;
    return sink_take(tree->next, event);
}

uint64_t call_tree_count_all_hidden(const struct call_tree *tree)
{
    return tree->long_call_count ? 0 : tree->call_count;
}

GPtrArray *call_tree_untimed_functions(const struct call_tree *tree)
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

static struct row_figures figures_of(const void *data)
{
    const struct function_total *total = data;
    return (struct row_figures){
        .count = total->row.count, .sum = total->row.sum, .amounts = &total->durations};
}

GPtrArray *call_tree_totals(const struct call_tree *tree, enum row_sort sort)
{
    GPtrArray *totals = table_rows(tree->totals, compare_totals);

    /* The usual order is by the sum already, which a function has even if no call was timed. */
    if (sort != SORT_BY_SUM)
        rows_sort(totals, sort, figures_of);
    return totals;
}

void call_tree_each_path(const struct call_tree *tree, path_visitor *visit, void *state)
{
    g_autoptr(GPtrArray) paths = table_rows(tree->paths, NULL);
    g_autoptr(GArray) frames = ARRAY_OF(struct frame);

    FOR_EACH_POINTER (const struct path, path, paths) {
        g_array_set_size(frames, 0);
        for (const struct path *at = path; at; at = at->parent)
            g_array_append_val(frames, (struct frame){.code = &at->code});
        if (path->row.sum)
            visit(state, frames, &path->row);
    }
}
