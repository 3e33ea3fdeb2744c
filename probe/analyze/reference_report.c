/* Lists the unbalanced objects, and groups those that have the same stacks. */
#include "references_private.h"

struct listed_group {
    struct reference_group group;
    const struct span_owner *first_stacks; /* the struct object_stacks of its first object */
};

struct listing {
    struct references *references;
    const struct leak_request *request;
    struct arena *arena;
    struct table *groups; /* struct listed_group */
    struct reference_report report;
    int last_pid;
};

static int compare_stacks(const void *a, const void *b)
{
    const struct object_stack *first = *(const struct object_stack *const *)a;
    const struct object_stack *second = *(const struct object_stack *const *)b;

    return COMPARE(first->is_put, second->is_put)
               ?: rows_by_key(&first->shared->row, &second->shared->row);
}

/* The key has neither counts nor an order of stacks, so a group keeps it as its objects are used.
 */
static struct listed_group *group_of(const struct listing *listing,
                                     const struct counted_object *object,
                                     const struct span_owner *stacks)
{
    g_autoptr(GPtrArray) sorted = g_ptr_array_new();
    g_autoptr(GByteArray) key = g_byte_array_new();
    uint8_t outcome[] = {object->balance < 0, object->ending};

    FOR_EACH_SPAN (struct object_stack, own, stacks)
        g_ptr_array_add(sorted, own);
    g_ptr_array_sort(sorted, compare_stacks);
    g_byte_array_append(key, outcome, sizeof(outcome));
    FOR_EACH_POINTER (const struct object_stack, own, sorted) {
        struct bytes code = own->shared->row.key;
        size_t heading[] = {own->is_put, code.size};

        g_byte_array_append(key, (const uint8_t *)heading, sizeof(heading));
        g_byte_array_append(key, code.data, code.size);
    }
    return table_row(listing->groups, bytes_at(key->data, key->len));
}

/* Returns each stack with a count of 0. */
static struct reference_stacks list_stacks(struct arena *arena, const struct span_owner *stacks)
{
    struct reference_stacks lists = {.gets = arena_array(arena, sizeof(struct stack_count)),
                                     .puts = arena_array(arena, sizeof(struct stack_count))};

    FOR_EACH_SPAN (const struct object_stack, own, stacks) {
        struct stack_count counted = {.stack = own->shared->stack};
        g_array_append_val(own->is_put ? lists.puts : lists.gets, counted);
    }
    return lists;
}

/* Adds an object's counts to the lists that list_stacks() has made from the same set of stacks. */
static void add_counts(const struct listing *listing, struct reference_stacks lists,
                       const struct span_owner *listed, const struct counted_object *object)
{
    struct stack_count *get = (void *)lists.gets->data, *put = (void *)lists.puts->data;

    FOR_EACH_SPAN (const struct object_stack, model, listed) {
        struct span_id id = {
            .owner = object->number, .key = model->span.key, .kind = model->span.kind};
        const struct object_stack *own = span_find(listing->references->object_stacks, id);
        struct stack_count *total = own->is_put ? put++ : get++;

        total->count += own->count;
    }
}

static void list_object(struct listing *listing, const struct counted_object *object)
{
    const struct span_owner *stacks =
        span_owner(listing->references->object_stacks, object->number);
    struct listed_group *listed = group_of(listing, object, stacks);
    struct reference_group *group = &listed->group;
    struct unbalanced_object unbalanced = {
        .key = {.kind = object->key_kind, .size = object->key_size, .number = object->key},
        .pid = object->pid,
        .balance = object->balance,
        .age = age_at(listing->request, object->unbalanced_since),
        .stacks = list_stacks(listing->arena, stacks)};

    if (!group->objects) {
        listed->first_stacks = stacks;
        group->has_more_puts = object->balance < 0;
        group->ending = object->ending;
        group->objects = arena_array(listing->arena, sizeof(unbalanced));
        group->stacks = list_stacks(listing->arena, stacks);
    }
    add_counts(listing, unbalanced.stacks, stacks, object);
    add_counts(listing, group->stacks, listed->first_stacks, object);
    g_array_append_val(group->objects, unbalanced);
    group->size.row.count++;
    group->size.row.sum += ABS(object->balance);
    listing->report.has_several_processes |= listing->last_pid && listing->last_pid != object->pid;
    listing->last_pid = object->pid;
}

static void consider_object(struct listing *listing, const struct counted_object *object)
{
    if (!object->balance || !object->is_wanted)
        return;
    if (lacks_allocation(listing->references, object))
        listing->report.never_allocated++;
    else if (age_at(listing->request, object->unbalanced_since) < listing->request->least_age)
        listing->report.too_young++;
    else
        list_object(listing, object);
}

static int compare_objects(const void *a, const void *b)
{
    const struct unbalanced_object *first = a, *second = b;
    return COMPARE(ABS(second->balance), ABS(first->balance));
}

/* Surplus puts come last, because they may only release references from before the recording. */
static int compare_groups(const struct row *a, const struct row *b)
{
    return COMPARE(((const struct reference_group *)a)->has_more_puts,
                   ((const struct reference_group *)b)->has_more_puts)
               ?: rows_by_size(a, b);
}

struct reference_report references_report(struct references *references,
                                          const struct leak_request *request)
{
    g_autoptr(GPtrArray) spaces = span_owners(references->objects, NULL, NULL);

    g_clear_pointer(&references->report_arena, arena_free);
    struct arena *arena = references->report_arena = arena_new();
    struct listing listing = {
        .references = references,
        .request = request,
        .arena = arena,
        .groups = ADOPT(arena, table_new(sizeof(struct listed_group), NULL), table_free),
        .report = references->totals};

    FOR_EACH_POINTER (const struct span_owner, space, spaces) {
        FOR_EACH_SPAN (const struct counted_object, object, space)
            consider_object(&listing, object);
    }
    listing.report.groups =
        ADOPT(arena, table_rows(listing.groups, compare_groups), g_ptr_array_unref);
    FOR_EACH_POINTER (struct reference_group, group, listing.report.groups)
        g_array_sort(group->objects, compare_objects);
    growth_rank(references->history, listing.report.groups, request);
    return listing.report;
}
