#include "analyze/leaks.h"

#include "stack_rows.h"
#include "stream/spans.h"

enum { KERNEL_EMPTY_ALLOCATION = 16, MOST_INNER_ALLOCATIONS = 16 };

/* The objects of one stack. The row counts those that refer to the group. */
struct live_group {
    struct stack_row shared;
    uint64_t replaced; /* as in a struct leak_group */
    struct row listed; /* the objects and bytes for the report that is being made */
};

struct allocation {
    uint64_t size;
    uint64_t heap; /* or 0 */
    uint64_t time; /* when its allocator returned */
    int tid;
    struct live_group *group; /* NULL if --where has rejected it */
};

/* The span's owner is the address space, and its key is the object's. */
struct object {
    struct open_span span;
    struct allocation allocation;
};

struct thread {
    /* A realloc is seen to free its object before it is known whether it will succeed. */
    bool is_freeing;
    const char *freeing_function;
    struct span_id freed_id;
    struct allocation freed;

    uint64_t recent_keys[MOST_INNER_ALLOCATIONS]; /* a ring of its latest allocations */
    unsigned recent_count;
    uint64_t default_heap;
};

struct leaks {
    struct span_table *objects;
    /* For heaps as in mimalloc: a span for each object in one, whose owner is the heap's address.
     */
    struct span_table *heap_members;
    struct stack_rows
        groups;          /* A group goes with its last object, so memory follows what is live. */
    GHashTable *threads; /* struct thread, by origin_thread() */
    struct leak_report report;  /* what is known without looking at the live objects */
    struct arena *report_arena; /* It owns the latest report; or NULL. */
    struct growth_history *history;
    bool is_of_allocators;
};

static void free_report(void *leaks)
{
    g_clear_pointer(&((struct leaks *)leaks)->report_arena, arena_free);
}

struct leaks *leaks_new(const struct event_stream *stream)
{
    struct arena *arena = stream->arena;
    struct leaks *leaks = arena_allocate(arena, sizeof(*leaks));
    struct span_table_options objects = {.span_size = sizeof(struct object), .is_indexed = true};

    leaks->objects = ADOPT(arena, span_table_new(objects), span_table_free);
    leaks->heap_members = ADOPT(
        arena, span_table_new((struct span_table_options){.is_indexed = true}), span_table_free);
    leaks->groups = stack_rows_new(arena, sizeof(struct live_group));
    leaks->history = growth_history_new(arena);
    leaks->threads =
        ADOPT(arena, g_hash_table_new_full(NULL, NULL, NULL, g_free), g_hash_table_unref);
    leaks->report.has_sizes = true;
    FOR_EACH_POINTER (const struct event_site, site, stream->sites) {
        leaks->report.has_sizes &= site->role != SITE_ALLOCATION || site->size_field;
        leaks->is_of_allocators |= site->is_allocator;
    }
    return arena_adopt(arena, leaks, free_report);
}

static void drop_from_group(struct leaks *leaks, const struct allocation *allocation)
{
    struct live_group *group = allocation->group;

    if (group && !--group->shared.row.count && !group->replaced)
        table_remove(leaks->groups.table, &group->shared.row);
}

static struct thread *thread_of(struct leaks *leaks, const struct event *event)
{
    void *key = GINT_TO_POINTER(origin_thread(&event->origin));
    struct thread *thread = g_hash_table_lookup(leaks->threads, key);

    if (!thread) {
        thread = g_new0(struct thread, 1);
        g_hash_table_insert(leaks->threads, key, thread);
    }
    return thread;
}

/* Makes the thread's last free final. */
static void finish_free(struct leaks *leaks, struct thread *thread)
{
    if (thread->is_freeing)
        drop_from_group(leaks, &thread->freed);
    thread->is_freeing = false;
}

static bool is_inside_other_free(const struct thread *thread, const struct event *event)
{
    return thread->is_freeing && thread->freeing_function != event->site->function;
}

static struct span_id id_of(const struct event *event, uint64_t key)
{
    return (struct span_id){.owner = event->space, .key = key};
}

/* Two address spaces may each have a heap at one address, so the space is the span's kind. */
static struct span_id membership_of(const struct object *object)
{
    return (struct span_id){.owner = object->allocation.heap,
                            .key = object->span.key,
                            .kind = KEY(object->span.owner->id)};
}

static void set_heap(struct leaks *leaks, struct object *object, uint64_t heap)
{
    if (object->allocation.heap)
        span_close(leaks->heap_members, span_find(leaks->heap_members, membership_of(object)));
    object->allocation.heap = heap;
    if (heap)
        span_open(leaks->heap_members, membership_of(object));
}

static void close_object(struct leaks *leaks, struct object *object)
{
    set_heap(leaks, object, 0);
    span_close(leaks->objects, object);
}

static void drop_object(struct leaks *leaks, struct object *object)
{
    drop_from_group(leaks, &object->allocation);
    close_object(leaks, object);
}

static void open_object(struct leaks *leaks, struct span_id id, struct allocation allocation)
{
    struct object *object = span_find(leaks->objects, id);

    /* Either the old object's free was not seen, or the key stands for a counted reference. */
    if (object && object->allocation.group)
        object->allocation.group->replaced++;
    if (object)
        drop_object(leaks, object);
    object = span_open(leaks->objects, id);
    object->allocation = allocation;
    object->allocation.heap = 0;
    set_heap(leaks, object, allocation.heap);
}

static void note_free(struct leaks *leaks, const struct event *event, uint64_t key)
{
    struct thread *thread = thread_of(leaks, event);
    struct object *object = span_find(leaks->objects, id_of(event, key));

    /* A realloc may free the same object again through free(). */
    if (object || !is_inside_other_free(thread, event))
        finish_free(leaks, thread);
    if (!object)
        return;
    thread->is_freeing = true;
    thread->freeing_function = event->site->function;
    thread->freed_id = id_of(event, key);
    thread->freed = object->allocation;
    close_object(leaks, object);
}

/* If the function that freed an object has failed, the object stays, unless 0 bytes were asked. */
static void note_failure(struct leaks *leaks, const struct event *event, const uint64_t *size)
{
    struct thread *thread = thread_of(leaks, event);

    if (!thread->is_freeing || !event->site->function || is_inside_other_free(thread, event))
        return;
    leaks->report.doubts += !size;
    if (!size || !*size)
        return finish_free(leaks, thread);
    thread->is_freeing = false;
    open_object(leaks, thread->freed_id, thread->freed);
}

/* What a thread allocated during an allocator's call was on that allocator's behalf. */
static void forget_inner_objects(struct leaks *leaks, const struct event *event, uint64_t duration)
{
    const struct thread *thread = thread_of(leaks, event);

    for (unsigned i = 0; i < MIN(thread->recent_count, MOST_INNER_ALLOCATIONS); i++) {
        uint64_t key = thread->recent_keys[(thread->recent_count - 1 - i) % MOST_INNER_ALLOCATIONS];
        struct object *inner = span_find(leaks->objects, id_of(event, key));

        if (!inner || inner->allocation.tid != event->origin.tid)
            continue;
        if (inner->allocation.time < event->origin.time - duration)
            return;
        drop_object(leaks, inner);
    }
}

static const uint64_t *allocator_number(const struct event *event, const char *name)
{
    return event->site->is_allocator ? event_number(event, name) : NULL;
}

static void note_allocation(struct leaks *leaks, const struct event *event, uint64_t key,
                            const uint64_t *size)
{
    struct thread *thread = thread_of(leaks, event);
    const uint64_t *duration = allocator_number(event, "duration");
    const uint64_t *heap = allocator_number(event, "heap");

    if (duration)
        forget_inner_objects(leaks, event, *duration);
    if (!is_inside_other_free(thread, event))
        finish_free(leaks, thread);
    if (!event->space && key == KERNEL_EMPTY_ALLOCATION)
        return;

    struct allocation allocation = {
        .size = size ? *size : 0, .time = event->origin.time, .tid = event->origin.tid};
    if (heap || (event->site->is_allocator && event_field(event, "in_default_heap")))
        allocation.heap = heap && *heap ? *heap : thread->default_heap;
    if (!event->is_rejected) {
        allocation.group = stack_rows_get(&leaks->groups, event->stack);
        allocation.group->shared.row.count++;
    }
    open_object(leaks, id_of(event, key), allocation);
    thread->recent_keys[thread->recent_count++ % MOST_INNER_ALLOCATIONS] = key;
}

static void take_allocation(struct leaks *leaks, const struct event *event)
{
    const struct event_site *site = event->site;
    const uint64_t *key = event_number(event, site->key_field);
    const uint64_t *size = leaks->report.has_sizes ? event_number(event, site->size_field) : NULL;
    bool lacks_size =
        leaks->report.has_sizes && (!size || event_field(event, site->size_field)->is_cut);

    leaks->report.has_kernel_objects |= !event->space;
    leaks->report.doubts += !key || lacks_size;
    /* A failure returns NULL, or an error in place of a pointer or a descriptor. */
    if (key && (!*key || *key >= (uint64_t)-MOST_ERRNO))
        note_failure(leaks, event, size);
    else if (key)
        note_allocation(leaks, event, *key, size);
}

enum heap_ending { HEAP_FREES_OBJECTS, HEAP_KEEPS_OBJECTS };

static void end_heap(struct leaks *leaks, const struct event *event, uint64_t heap,
                     enum heap_ending ending)
{
    struct thread *thread = thread_of(leaks, event);

    for (struct open_span *member = span_innermost(leaks->heap_members, heap), *next; member;
         member = next) {
        next = member->outer;
        if (member->kind != KEY(event->space))
            continue;
        struct object *object = span_find(leaks->objects, id_of(event, member->key));
        if (ending == HEAP_FREES_OBJECTS)
            drop_object(leaks, object);
        else
            set_heap(leaks, object, 0);
    }
    if (thread->default_heap == heap)
        thread->default_heap = 0;
}

static void take_free(struct leaks *leaks, const struct event *event)
{
    const uint64_t *key = event_number(event, event->site->key_field);
    if (key)
        return note_free(leaks, event, *key);

    const uint64_t *destroyed = allocator_number(event, "destroyed_heap");
    const uint64_t *deleted = allocator_number(event, "deleted_heap");
    const uint64_t *chosen = allocator_number(event, "default_heap");
    if (destroyed)
        end_heap(leaks, event, *destroyed, HEAP_FREES_OBJECTS);
    else if (deleted)
        end_heap(leaks, event, *deleted, HEAP_KEEPS_OBJECTS);
    else if (chosen)
        thread_of(leaks, event)->default_heap = *chosen;
    else
        leaks->report.doubts++;
}

static void end_space(struct leaks *leaks, unsigned space)
{
    for (struct object *object; (object = span_innermost(leaks->objects, space));) {
        leaks->report.ended_by_exec += object->allocation.group != NULL;
        drop_object(leaks, object);
    }
}

void leaks_take(struct leaks *leaks, const struct event *event)
{
    if (event->kind == EVENT_HIT && event->site->role == SITE_ALLOCATION) {
        take_allocation(leaks, event);
    } else if (event->kind == EVENT_HIT && event->site->role == SITE_FREE) {
        take_free(leaks, event);
    } else if (event->kind == EVENT_SPACE_REPLACED) {
        end_space(leaks, event->space);
    } else if (event->kind == EVENT_TASK_ENDED) {
        finish_free(leaks, thread_of(leaks, event));
        g_hash_table_remove(leaks->threads, GINT_TO_POINTER(origin_thread(&event->origin)));
    }
}

/* Sets each group's `listed`, and returns the number of objects that are too young for that. */
static uint64_t count_live_objects(const struct leaks *leaks, const struct leak_request *request)
{
    g_autoptr(GPtrArray) spaces = span_owners(leaks->objects, NULL, NULL);
    uint64_t too_young = 0;

    FOR_EACH_POINTER (const struct span_owner, space, spaces) {
        FOR_EACH_SPAN (const struct object, object, space) {
            struct live_group *group = object->allocation.group;

            if (group && age_at(request, object->allocation.time) < request->least_age) {
                too_young++;
            } else if (group) {
                group->listed.count++;
                group->listed.sum += object->allocation.size;
            }
        }
    }
    return too_young;
}

/*
 * Moves the counts to a table of struct leak_groups. Stacks may have been given their names only at
 * the end, and some then look the same.
 */
static struct table *merge_groups(const struct leaks *leaks)
{
    struct arena *arena = leaks->report_arena;
    struct stack_rows named = stack_rows_new(arena, sizeof(struct stack_row));
    struct table *merged = ADOPT(arena, table_new(sizeof(struct leak_group), NULL), table_free);
    g_autoptr(GPtrArray) groups = table_rows(leaks->groups.table, NULL);

    FOR_EACH_POINTER (struct live_group, live, groups) {
        const struct stack_row *first = stack_rows_get(&named, live->shared.stack);
        struct leak_group *group = table_row(merged, first->row.key);

        group->stack = first->stack;
        group->size.row.count += live->listed.count;
        group->size.row.sum += live->listed.sum;
        group->replaced += live->replaced;
        live->listed = (struct row){0};
    }
    return merged;
}

static int compare_replaced(const void *a, const void *b)
{
    return COMPARE((*(const struct leak_group *const *)b)->replaced,
                   (*(const struct leak_group *const *)a)->replaced);
}

struct leak_report leaks_report(struct leaks *leaks, const struct leak_request *request)
{
    struct leak_report report = leaks->report;

    free_report(leaks);
    leaks->report_arena = arena_new();
    report.too_young = count_live_objects(leaks, request);
    report.groups = arena_pointer_array(leaks->report_arena);
    report.replaced = arena_pointer_array(leaks->report_arena);

    g_autoptr(GPtrArray) groups = table_rows(merge_groups(leaks), rows_by_size);
    FOR_EACH_POINTER (struct leak_group, group, groups) {
        if (group->size.row.count)
            g_ptr_array_add(report.groups, group);
        /* An allocator never gives out a live address, so each such object's free was missed. */
        if (leaks->is_of_allocators)
            report.doubts += group->replaced;
        else if (group->replaced)
            g_ptr_array_add(report.replaced, group);
    }
    g_ptr_array_sort(report.replaced, compare_replaced);
    growth_rank(leaks->history, report.groups, request);
    return report;
}
