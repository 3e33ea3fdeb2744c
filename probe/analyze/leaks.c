#include "analyze/leaks.h"
#include "record/recorder.h"

enum { KERNEL_EMPTY_ALLOCATION = 16, MOST_INNER_ALLOCATIONS = 16 };

struct object {
    uint64_t key, size;
    uint64_t heap; /* or 0 */
    uint64_t time; /* when its allocator returned */
    int thread;
    unsigned space;
    struct leak_group *group;
};

/* A realloc is seen to free its object before it is known whether it will succeed. */
struct held_object {
    const char *function;
    struct object object;
};

/* The keys that a thread was given last, in a ring. */
struct recent_keys {
    uint64_t keys[MOST_INNER_ALLOCATIONS];
    unsigned count;
};

struct heap_key {
    uint64_t space, address;
};

struct heap {
    struct row row;
    GHashTable *keys; /* of the objects that are in it */
};

struct leaks {
    GHashTable *objects;       /* a set */
    struct table *groups;      /* each goes with its last object, so memory follows what is live */
    GPtrArray *key;            /* room for a group's */
    GHashTable *held;          /* thread -> struct held_object: the last that it freed */
    GHashTable *recent;        /* thread -> struct recent_keys */
    struct table *heaps;       /* struct heap, by a struct heap_key */
    GHashTable *default_heaps; /* thread -> address */
    GHashTable *spaces;        /* space -> how many objects it has, if any */
    uint64_t doubts, ended_by_exec;
};

static unsigned hash_object(const void *data)
{
    const struct object *object = data;
    return ((object->key + object->space) * 0x9e3779b97f4a7c15) >> 32;
}

static int same_object(const void *a, const void *b)
{
    const struct object *first = a, *second = b;
    return first->key == second->key && first->space == second->space;
}

static void clear_group(void *group)
{
    g_array_unref(((struct leak_group *)group)->stack);
}

static void clear_heap(void *heap)
{
    g_hash_table_unref(((struct heap *)heap)->keys);
}

struct leaks *leaks_new(void)
{
    struct leaks *leaks = g_new0(struct leaks, 1);
    leaks->objects = g_hash_table_new_full(hash_object, same_object, g_free, NULL);
    leaks->groups = table_new(sizeof(struct leak_group), clear_group);
    leaks->key = g_ptr_array_new();
    leaks->held = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    leaks->recent = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    leaks->heaps = table_new(sizeof(struct heap), clear_heap);
    leaks->default_heaps = g_hash_table_new(NULL, NULL);
    leaks->spaces = g_hash_table_new(NULL, NULL);
    return leaks;
}

void leaks_free(struct leaks *leaks)
{
    g_hash_table_unref(leaks->objects);
    table_free(leaks->groups);
    g_ptr_array_unref(leaks->key);
    g_hash_table_unref(leaks->held);
    g_hash_table_unref(leaks->recent);
    table_free(leaks->heaps);
    g_hash_table_unref(leaks->default_heaps);
    g_hash_table_unref(leaks->spaces);
    g_free(leaks);
}

/* Frames are told apart by their code, so one stack in two processes is one group. */
static struct leak_group *group_of(struct leaks *leaks, const GArray *stack)
{
    g_ptr_array_set_size(leaks->key, (int)stack->len);
    for (unsigned i = 0; i < stack->len; i++)
        leaks->key->pdata[i] = (void *)g_array_index(stack, struct frame, i).code;

    struct leak_group *group =
        table_row(leaks->groups, bytes_at(leaks->key->pdata, stack->len * sizeof(void *)));
    if (!group->stack)
        group->stack = g_array_copy((GArray *)stack);
    return group;
}

static struct heap *heap_at(struct leaks *leaks, unsigned space, uint64_t address)
{
    struct heap_key key = {.space = space, .address = address};
    struct heap *heap = table_row(leaks->heaps, bytes_at(&key, sizeof(key)));
    heap->keys = heap->keys ?: g_hash_table_new(NULL, NULL);
    return heap;
}

static void drop_from_group(struct leaks *leaks, const struct object *object)
{
    struct row *row = &object->group->row;
    row->sum -= object->size;
    if (!--row->count && !object->group->replaced)
        table_remove(leaks->groups, row);
}

static void *thread_key(const struct origin *origin)
{
    return GINT_TO_POINTER(origin_thread(origin));
}

static void settle(struct leaks *leaks, const struct origin *origin)
{
    const struct held_object *held = g_hash_table_lookup(leaks->held, thread_key(origin));
    if (held)
        drop_from_group(leaks, &held->object);
    g_hash_table_remove(leaks->held, thread_key(origin));
}

void leaks_note_task_end(struct leaks *leaks, const struct origin *origin)
{
    settle(leaks, origin);
    g_hash_table_remove(leaks->recent, thread_key(origin));
    g_hash_table_remove(leaks->default_heaps, thread_key(origin));
}

static struct object *find_object(struct leaks *leaks, const struct event *event, uint64_t key)
{
    return g_hash_table_lookup(leaks->objects, &(struct object){.key = key, .space = event->space});
}

static void count_in_space(struct leaks *leaks, unsigned space, int change)
{
    size_t count = GPOINTER_TO_SIZE(g_hash_table_lookup(leaks->spaces, KEY(space))) + change;
    if (count)
        g_hash_table_insert(leaks->spaces, KEY(space), KEY(count));
    else
        g_hash_table_remove(leaks->spaces, KEY(space));
}

static void remove_object(struct leaks *leaks, const struct object *object)
{
    count_in_space(leaks, object->space, -1);
    if (object->heap)
        g_hash_table_remove(heap_at(leaks, object->space, object->heap)->keys, KEY(object->key));
    g_hash_table_remove(leaks->objects, object);
}

static bool holds_other_function(const struct held_object *held, const struct event *event)
{
    return held && g_strcmp0(held->function, event->function) != 0;
}

void leaks_note_free(struct leaks *leaks, const struct event *event, uint64_t key)
{
    struct object *object = find_object(leaks, event, key);
    /* A realloc may free the same object again through free(). */
    if (object ||
        !holds_other_function(g_hash_table_lookup(leaks->held, thread_key(&event->origin)), event))
        settle(leaks, &event->origin);
    if (!object)
        return;
    struct held_object held = {.function = event->function, .object = *object};
    g_hash_table_insert(leaks->held, thread_key(&event->origin), g_memdup2(&held, sizeof(held)));
    remove_object(leaks, object);
}

static void add_object(struct leaks *leaks, struct object object)
{
    /* Either the old object's free was not seen, or the key stands for a counted reference. */
    const struct object *old = g_hash_table_lookup(leaks->objects, &object);
    if (old) {
        old->group->replaced++;
        drop_from_group(leaks, old);
        remove_object(leaks, old);
    }
    if (object.heap)
        g_hash_table_add(heap_at(leaks, object.space, object.heap)->keys, KEY(object.key));
    count_in_space(leaks, object.space, 1);
    g_hash_table_add(leaks->objects, g_memdup2(&object, sizeof(object)));
}

/* The function that freed the object has failed, so the object stays; unless 0 bytes were asked. */
static void note_failure(struct leaks *leaks, const struct event *event, const uint64_t *size)
{
    const struct held_object *held = g_hash_table_lookup(leaks->held, thread_key(&event->origin));
    if (!held || !event->function || holds_other_function(held, event))
        return;
    leaks->doubts += !size;
    if (!size || !*size) {
        settle(leaks, &event->origin);
        return;
    }
    add_object(leaks, held->object);
    g_hash_table_remove(leaks->held, thread_key(&event->origin));
}

static struct recent_keys *recent_keys_of(struct leaks *leaks, const struct origin *origin)
{
    struct recent_keys *recent = g_hash_table_lookup(leaks->recent, thread_key(origin));
    if (!recent)
        g_hash_table_insert(leaks->recent, thread_key(origin),
                            recent = g_new0(struct recent_keys, 1));
    return recent;
}

void leaks_note_allocation(struct leaks *leaks, const struct event *event, uint64_t key,
                           const uint64_t *size)
{
    /* NULL, or an error in place of a pointer or descriptor. */
    if (!key || key >= (uint64_t)-MOST_ERRNO) {
        note_failure(leaks, event, size);
        return;
    }
    if (!holds_other_function(g_hash_table_lookup(leaks->held, thread_key(&event->origin)), event))
        settle(leaks, &event->origin);
    if (!event->space && key == KERNEL_EMPTY_ALLOCATION)
        return;

    struct leak_group *group = group_of(leaks, event->stack);
    struct object object = {.key = key,
                            .size = size ? *size : 0,
                            .time = event->origin.time,
                            .thread = event->origin.tid,
                            .space = event->space,
                            .group = group};
    group->row.count++;
    group->row.sum += object.size;
    add_object(leaks, object);

    struct recent_keys *recent = recent_keys_of(leaks, &event->origin);
    recent->keys[recent->count++ % MOST_INNER_ALLOCATIONS] = key;
}

void leaks_forget_inner(struct leaks *leaks, const struct event *event, uint64_t duration)
{
    struct recent_keys *recent = recent_keys_of(leaks, &event->origin);

    for (unsigned i = 0; i < MIN(recent->count, MOST_INNER_ALLOCATIONS); i++) {
        uint64_t key = recent->keys[(recent->count - 1 - i) % MOST_INNER_ALLOCATIONS];
        const struct object *inner = find_object(leaks, event, key);

        if (!inner || inner->thread != event->origin.tid)
            continue;
        if (inner->time < event->origin.time - duration)
            return;
        drop_from_group(leaks, inner);
        remove_object(leaks, inner);
    }
}

void leaks_put_in_heap(struct leaks *leaks, const struct event *event, uint64_t key, uint64_t heap)
{
    struct object *object = find_object(leaks, event, key);
    heap = heap
               ?: GPOINTER_TO_SIZE(
                      g_hash_table_lookup(leaks->default_heaps, thread_key(&event->origin)));
    if (!object || !heap)
        return;
    object->heap = heap;
    g_hash_table_add(heap_at(leaks, object->space, heap)->keys, KEY(key));
}

void leaks_set_default_heap(struct leaks *leaks, const struct event *event, uint64_t heap)
{
    g_hash_table_insert(leaks->default_heaps, thread_key(&event->origin), KEY(heap));
}

/* Returns the struct objects that were in it, in an array that borrows them. */
static GPtrArray *dissolve_heap(struct leaks *leaks, const struct event *event, uint64_t address)
{
    struct heap *heap = heap_at(leaks, event->space, address);
    GPtrArray *objects = g_ptr_array_new();
    GHashTableIter iterator;
    void *key;

    for (g_hash_table_iter_init(&iterator, heap->keys);
         g_hash_table_iter_next(&iterator, &key, NULL);) {
        struct object *object = find_object(leaks, event, GPOINTER_TO_SIZE(key));
        object->heap = 0;
        g_ptr_array_add(objects, object);
    }
    table_remove(leaks->heaps, &heap->row);
    if (g_hash_table_lookup(leaks->default_heaps, thread_key(&event->origin)) == KEY(address))
        g_hash_table_remove(leaks->default_heaps, thread_key(&event->origin));
    return objects;
}

void leaks_delete_heap(struct leaks *leaks, const struct event *event, uint64_t heap)
{
    g_ptr_array_unref(dissolve_heap(leaks, event, heap));
}

void leaks_destroy_heap(struct leaks *leaks, const struct event *event, uint64_t heap)
{
    g_autoptr(GPtrArray) objects = dissolve_heap(leaks, event, heap);
    FOR_EACH_POINTER (const struct object, object, objects) {
        drop_from_group(leaks, object);
        remove_object(leaks, object);
    }
}

/* Most children allocate nothing before their exec, and those cost no search. */
void leaks_replace_space(struct leaks *leaks, unsigned space)
{
    if (!g_hash_table_contains(leaks->spaces, KEY(space)))
        return;
    g_autoptr(GPtrArray) ended = g_ptr_array_new();
    GHashTableIter iterator;
    void *key;

    for (g_hash_table_iter_init(&iterator, leaks->objects);
         g_hash_table_iter_next(&iterator, &key, NULL);) {
        if (((const struct object *)key)->space == space)
            g_ptr_array_add(ended, key);
    }
    FOR_EACH_POINTER (const struct object, object, ended) {
        drop_from_group(leaks, object);
        remove_object(leaks, object);
    }
    leaks->ended_by_exec += ended->len;
}

uint64_t leaks_ended_by_exec(const struct leaks *leaks)
{
    return leaks->ended_by_exec;
}

uint64_t leaks_doubts(const struct leaks *leaks)
{
    return leaks->doubts;
}

static int settle_held(void *thread, void *held, void *leaks)
{
    drop_from_group(leaks, &((struct held_object *)held)->object);
    return true;
}

unsigned leaks_name_stacks(struct leaks *leaks, unsigned depth)
{
    unsigned cut = 0;
    g_hash_table_foreach_remove(leaks->held, settle_held, leaks);
    g_autoptr(GPtrArray) groups = table_rows(leaks->groups, rows_by_size);
    g_autoptr(Table) unnamed G_GNUC_UNUSED = leaks->groups;

    g_hash_table_remove_all(leaks->objects);
    g_hash_table_remove_all(leaks->spaces);
    leaks->groups = table_new(sizeof(struct leak_group), clear_group);
    FOR_EACH_POINTER (const struct leak_group, group, groups) {
        g_autoptr(GArray) stack = stack_with_names(group->stack, depth + 1);
        cut += group->row.count && stack->len > depth && group->stack->len < depth;
        struct leak_group *named = group_of(leaks, g_array_set_size(stack, MIN(stack->len, depth)));
        named->row.count += group->row.count;
        named->row.sum += group->row.sum;
        named->replaced += group->replaced;
    }
    return cut;
}

GPtrArray *leaks_report(struct leaks *leaks)
{
    g_hash_table_foreach_remove(leaks->held, settle_held, leaks);
    GPtrArray *groups = table_rows(leaks->groups, rows_by_size);
    while (groups->len && !((const struct row *)groups->pdata[groups->len - 1])->count)
        g_ptr_array_set_size(groups, (int)groups->len - 1);
    return groups;
}

static int rows_by_replaced(const struct row *a, const struct row *b)
{
    return COMPARE(((const struct leak_group *)b)->replaced,
                   ((const struct leak_group *)a)->replaced);
}

GPtrArray *leaks_replaced(const struct leaks *leaks)
{
    GPtrArray *groups = table_rows(leaks->groups, rows_by_replaced);
    while (groups->len && !((const struct leak_group *)groups->pdata[groups->len - 1])->replaced)
        g_ptr_array_set_size(groups, (int)groups->len - 1);
    return groups;
}
