#include "analyze/leaks.h"
#include "record/recorder.h"

enum { KERNEL_EMPTY_ALLOCATION = 16, MOST_INNER_ALLOCATIONS = 16 };

struct object {
    uint64_t key, size;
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

struct leaks {
    GHashTable *objects;  /* a set */
    struct table *groups; /* each goes with its last object, so memory follows what is live */
    GPtrArray *key;       /* room for a group's */
    GHashTable *held;     /* thread -> struct held_object: the last that it freed */
    GHashTable *recent;   /* thread -> struct recent_keys */
    uint64_t doubts;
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

struct leaks *leaks_new(void)
{
    struct leaks *leaks = g_new0(struct leaks, 1);
    leaks->objects = g_hash_table_new_full(hash_object, same_object, g_free, NULL);
    leaks->groups = table_new(sizeof(struct leak_group), clear_group);
    leaks->key = g_ptr_array_new();
    leaks->held = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    leaks->recent = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    return leaks;
}

void leaks_free(struct leaks *leaks)
{
    g_hash_table_unref(leaks->objects);
    table_free(leaks->groups);
    g_ptr_array_unref(leaks->key);
    g_hash_table_unref(leaks->held);
    g_hash_table_unref(leaks->recent);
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

static void drop_from_group(struct leaks *leaks, const struct object *object)
{
    struct row *row = &object->group->row;
    row->sum -= object->size;
    if (!--row->count)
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
}

static struct object *find_object(struct leaks *leaks, const struct event *event, uint64_t key)
{
    return g_hash_table_lookup(leaks->objects, &(struct object){.key = key, .space = event->space});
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
    g_hash_table_remove(leaks->objects, object);
}

static void add_object(struct leaks *leaks, struct object object)
{
    /* An address that is given out again was freed, even if that was not seen. */
    const struct object *old = g_hash_table_lookup(leaks->objects, &object);
    if (old)
        drop_from_group(leaks, old);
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
        g_hash_table_remove(leaks->objects, inner);
    }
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

void leaks_name_stacks(struct leaks *leaks, unsigned depth)
{
    g_autoptr(GPtrArray) groups = leaks_report(leaks);
    g_autoptr(Table) unnamed G_GNUC_UNUSED = leaks->groups;

    g_hash_table_remove_all(leaks->objects);
    leaks->groups = table_new(sizeof(struct leak_group), clear_group);
    FOR_EACH_POINTER (const struct leak_group, group, groups) {
        g_autoptr(GArray) stack = stack_with_names(group->stack, depth);
        struct row *row = &group_of(leaks, stack)->row;
        row->count += group->row.count;
        row->sum += group->row.sum;
    }
}

GPtrArray *leaks_report(struct leaks *leaks)
{
    g_hash_table_foreach_remove(leaks->held, settle_held, leaks);
    return table_rows(leaks->groups, rows_by_size);
}
