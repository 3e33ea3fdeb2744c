/* Tracks the objects of a stream of gets and puts. */
#include "references_private.h"

/* Together these bound the memory. Balanced objects are kept only to explain a surplus put. */
enum {
    MOST_OBJECTS = 1 << 18,
    MOST_OBJECT_STACKS = 1 << 20,
    MOST_STACKS = 1 << 16,
    MOST_BALANCED_OBJECTS = 1 << 14,
};

/* The addresses of these serve as the kinds of spans. */
static const char retired_kind, put_kind;

bool stream_has_references(const struct event_stream *stream)
{
    FOR_EACH_POINTER (const struct event_site, site, stream->sites) {
        if (site->role == SITE_GET || site->role == SITE_PUT)
            return true;
    }
    return false;
}

static void free_report(void *references)
{
    g_clear_pointer(&((struct references *)references)->report_arena, arena_free);
}

struct references *references_new(const struct event_stream *stream)
{
    struct arena *arena = stream->arena;
    struct references *references = arena_allocate(arena, sizeof(*references));
    struct span_table_options objects = {
        .span_size = sizeof(struct counted_object), .most_spans = MOST_OBJECTS, .is_indexed = true};
    struct span_table_options object_stacks = {.span_size = sizeof(struct object_stack),
                                               .most_spans = MOST_OBJECT_STACKS,
                                               .is_indexed = true};

    references->objects = ADOPT(arena, span_table_new(objects), span_table_free);
    references->object_stacks = ADOPT(arena, span_table_new(object_stacks), span_table_free);
    references->stacks = stack_rows_new(arena, sizeof(struct stack_row));
    references->constructors = arena_pointer_array(arena);
    references->history = growth_history_new(arena);
    FOR_EACH_POINTER (const struct event_site, site, stream->sites) {
        references->totals.has_allocations |= site->role == SITE_ALLOCATION;
        references->has_frees |= site->role == SITE_FREE;
        if (site->role == SITE_ALLOCATION && site->function)
            g_ptr_array_add(references->constructors, (void *)site->function);
    }
    return arena_adopt(arena, references, free_report);
}

static void remove_from_balanced(struct references *references, struct counted_object *object)
{
    if (g_steal_pointer(&object->among_balanced.data))
        g_queue_unlink(&references->balanced, &object->among_balanced);
}

static void remove_if_unused(struct references *references, struct stack_row *shared)
{
    if (!shared->row.count)
        table_remove(references->stacks.table, &shared->row);
}

static void close_object(struct references *references, struct counted_object *object)
{
    for (struct object_stack *own;
         (own = span_innermost(references->object_stacks, object->number));) {
        own->shared->row.count--;
        remove_if_unused(references, own->shared);
        span_close(references->object_stacks, own);
    }
    remove_from_balanced(references, object);
    span_close(references->objects, object);
}

/* Returns false if there is no balanced object to evict. */
static bool evict_balanced_object(struct references *references)
{
    struct counted_object *oldest = g_queue_peek_head(&references->balanced);

    if (oldest)
        close_object(references, oldest);
    return oldest;
}

/* If both ends of its life are traced, an object outlives its references, as in a cache. */
static bool awaits_free(const struct references *references, const struct counted_object *object)
{
    return object->is_allocated && references->has_frees && object->ending == OBJECT_NOT_ENDED;
}

static void queue_if_balanced(struct references *references, struct counted_object *object)
{
    if (object->balance || awaits_free(references, object))
        return;
    object->among_balanced.data = object;
    g_queue_push_tail_link(&references->balanced, &object->among_balanced);
    if (references->balanced.length > MOST_BALANCED_OBJECTS)
        evict_balanced_object(references);
}

/* Makes the object's key available for a new object. An unbalanced one stays for the report. */
static void retire_object(struct references *references, struct counted_object *object)
{
    struct counted_object copy = *object;
    struct span_id id = {
        .owner = object->span.owner->id, .key = object->number, .kind = &retired_kind};
    bool is_reported = object->balance && object->is_wanted;

    if (!is_reported || lacks_allocation(references, object)) {
        references->totals.never_allocated += is_reported;
        return close_object(references, object);
    }
    span_close(references->objects, object);
    struct counted_object *retired = span_open(references->objects, id);

    copy.span = retired->span;
    copy.ending = copy.ending == OBJECT_FREED ? OBJECT_FREED : OBJECT_REALLOCATED;
    *retired = copy;
}

/*
 * A balance that has been negative may be zero while the object is alive. Its stacks are kept then,
 * because they may include a surplus put.
 */
static bool starts_new_object(const struct references *references,
                              const struct counted_object *object, enum site_role role)
{
    if (role == SITE_ALLOCATION)
        return !object->is_in_constructor || object->ending == OBJECT_FREED;
    return role == SITE_GET &&
           (object->ending == OBJECT_FREED ||
            (!object->balance && !object->was_negative && !awaits_free(references, object)));
}

static bool is_inside_constructor(const struct references *references, const struct stack *stack)
{
    FOR_EACH (const struct frame, frame, stack->frames) {
        if (frame->code->function && has_string(references->constructors, frame->code->function))
            return true;
    }
    return false;
}

/* Returns NULL if the table is full. */
static struct counted_object *open_object(struct references *references, const struct event *event,
                                          const struct datum *key)
{
    struct span_id id = {.owner = event->space, .key = key->number};
    struct counted_object *object = span_open(references->objects, id);

    if (!object && evict_balanced_object(references))
        object = span_open(references->objects, id);
    if (object)
        *object = (struct counted_object){.span = object->span,
                                          .number = ++references->last_number,
                                          .key = key->number,
                                          .key_kind = key->kind,
                                          .key_size = key->size,
                                          .pid = event->space ? event->origin.pid : 0,
                                          .is_in_constructor = event->site->role == SITE_GET};
    return object;
}

/* Returns false if a table is full. */
static bool count_stack(struct references *references, const struct counted_object *object,
                        const struct event *event)
{
    struct stack_row *shared = stack_rows_get(&references->stacks, event->stack);
    bool is_put = event->site->role == SITE_PUT;
    struct span_id id = {
        .owner = object->number, .key = shared->row.age, .kind = is_put ? &put_kind : NULL};
    struct object_stack *own = span_find(references->object_stacks, id);

    if (!own && table_size(references->stacks.table) <= MOST_STACKS)
        own = span_open(references->object_stacks, id);
    if (!own) {
        remove_if_unused(references, shared);
        return false;
    }
    shared->row.count += !own->count;
    own->shared = shared;
    own->is_put = is_put;
    own->count++;
    return true;
}

static void change_balance(struct references *references, struct counted_object *object,
                           const struct event *event)
{
    while (!count_stack(references, object, event)) {
        if (!evict_balanced_object(references)) {
            references->totals.dropped++;
            return;
        }
    }
    if (!object->balance)
        object->unbalanced_since = event->origin.time;
    object->balance += event->site->role == SITE_PUT ? -1 : 1;
    object->was_negative |= object->balance < 0;
}

/* A constructor that calls the get function itself has already counted the first reference. */
static void note_allocation(struct references *references, struct counted_object *object,
                            const struct event *event)
{
    if (!object->is_in_constructor || !object->balance)
        change_balance(references, object, event);
    object->is_allocated = true;
    object->is_in_constructor = false;
    object->is_wanted = !event->is_rejected;
}

static void note_reference(struct references *references, struct counted_object *object,
                           const struct event *event)
{
    change_balance(references, object, event);
    object->is_in_constructor = object->is_in_constructor && references->constructors->len &&
                                is_inside_constructor(references, event->stack);
    object->is_wanted |= !event->is_rejected && !object->is_allocated;
}

/* NULL and errors are the results of failed gets. An integer key, such as an id, may be 0. */
static bool names_object(const struct datum *key)
{
    bool is_pointer = key->kind == DATUM_ADDRESS || key->kind == DATUM_HEX;
    return (key->number || !is_pointer) && key->number < (uint64_t)-MOST_ERRNO;
}

static void take_hit(struct references *references, const struct event *event,
                     const struct datum *key)
{
    enum site_role role = event->site->role;
    struct counted_object *object =
        span_find(references->objects, (struct span_id){.owner = event->space, .key = key->number});

    if (object && starts_new_object(references, object, role))
        retire_object(references, g_steal_pointer(&object));
    if (!object && role != SITE_FREE)
        object = open_object(references, event, key);
    if (!object) {
        references->totals.dropped += role != SITE_FREE;
        return;
    }
    remove_from_balanced(references, object);
    if (role == SITE_FREE)
        object->ending = OBJECT_FREED;
    else if (role == SITE_ALLOCATION)
        note_allocation(references, object, event);
    else
        note_reference(references, object, event);
    queue_if_balanced(references, object);
}

static void end_space(struct references *references, unsigned space)
{
    for (struct counted_object *object; (object = span_innermost(references->objects, space));) {
        references->totals.ended_by_exec += object->balance && object->is_wanted;
        close_object(references, object);
    }
}

void references_take(struct references *references, const struct event *event)
{
    if (event->kind == EVENT_SPACE_REPLACED)
        end_space(references, event->space);
    if (event->kind != EVENT_HIT || !site_tracks_objects(event->site))
        return;
    const struct datum *key = event_field(event, event->site->key_field);

    if (!key || !datum_is_integer(key))
        references->totals.unreadable++;
    else if (names_object(key))
        take_hit(references, event, key);
}
