#include "record/leaks.h"

enum { KERNEL_EMPTY_ALLOCATION = 16, MOST_ERRNO = 4095 };

struct object {
    uint64_t key, size;
    unsigned space;
    struct leak_group *group;
};

/* Both are sets. A group goes with its last object, so memory follows what is live. */
struct leaks {
    GHashTable *objects, *groups;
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

/* Frames are compared by their code, so one stack in two processes is one group. */
static unsigned hash_group(const void *data)
{
    const GArray *stack = ((const struct leak_group *)data)->stack;
    uint64_t hash = 0;
    FOR_EACH (struct frame, frame, stack)
        hash = (hash + GPOINTER_TO_SIZE(frame->code)) * 0x9e3779b97f4a7c15;
    return hash >> 32;
}

static int same_group(const void *a, const void *b)
{
    const GArray *first = ((const struct leak_group *)a)->stack,
                 *second = ((const struct leak_group *)b)->stack;
    for (unsigned i = 0; i < first->len && first->len == second->len; i++) {
        if (g_array_index(first, struct frame, i).code !=
            g_array_index(second, struct frame, i).code)
            return false;
    }
    return first->len == second->len;
}

static void free_group(void *group)
{
    g_array_unref(((struct leak_group *)group)->stack);
    g_free(group);
}

struct leaks *leaks_new(void)
{
    struct leaks *leaks = g_new(struct leaks, 1);
    leaks->objects = g_hash_table_new_full(hash_object, same_object, g_free, NULL);
    leaks->groups = g_hash_table_new_full(hash_group, same_group, free_group, NULL);
    return leaks;
}

void leaks_free(struct leaks *leaks)
{
    g_hash_table_unref(leaks->objects);
    g_hash_table_unref(leaks->groups);
    g_free(leaks);
}

void leaks_note_free(struct leaks *leaks, const struct event *event, uint64_t key)
{
    struct object *object =
        g_hash_table_lookup(leaks->objects, &(struct object){key, .space = event->space});
    if (!object)
        return;
    object->group->bytes -= object->size;
    if (!--object->group->count)
        g_hash_table_remove(leaks->groups, object->group);
    g_hash_table_remove(leaks->objects, object);
}

void leaks_note_allocation(struct leaks *leaks, const struct event *event, uint64_t key,
                           uint64_t size)
{
    /* NULL, an error in place of a pointer or descriptor, and kmalloc(0) are no objects. */
    if (!key || key >= (uint64_t)-MOST_ERRNO || (!event->space && key == KERNEL_EMPTY_ALLOCATION))
        return;
    /* An address that is given out again was freed, even if that was not seen. */
    leaks_note_free(leaks, event, key);

    struct leak_group *group =
        g_hash_table_lookup(leaks->groups, &(struct leak_group){(GArray *)event->stack});
    if (!group) {
        group = g_new0(struct leak_group, 1);
        group->stack = g_array_copy((GArray *)event->stack);
        g_hash_table_add(leaks->groups, group);
    }
    group->count++;
    group->bytes += size;
    g_hash_table_add(leaks->objects, g_memdup2(&(struct object){key, size, event->space, group},
                                               sizeof(struct object)));
}

static int compare_groups(const void *a, const void *b)
{
    const struct leak_group *first = *(struct leak_group *const *)a,
                            *second = *(struct leak_group *const *)b;
    return COMPARE(second->bytes, first->bytes) ?: COMPARE(second->count, first->count);
}

GPtrArray *leaks_report(const struct leaks *leaks)
{
    GPtrArray *groups = g_ptr_array_new();
    GHashTableIter iterator;
    void *group;
    for (g_hash_table_iter_init(&iterator, leaks->groups);
         g_hash_table_iter_next(&iterator, &group, NULL);)
        g_ptr_array_add(groups, group);
    g_ptr_array_sort(groups, compare_groups);
    return groups;
}
