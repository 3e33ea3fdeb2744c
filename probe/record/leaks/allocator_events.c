#include "allocator_events.h"

bool allocator_note_entry(struct leaks *leaks, const struct event *event)
{
    static const struct {
        const char *field;
        void (*note)(struct leaks *leaks, const struct event *event, uint64_t key);
    } actions[] = {{.field = "ptr", .note = leaks_note_free},
                   {.field = "destroyed_heap", .note = leaks_destroy_heap},
                   {.field = "deleted_heap", .note = leaks_delete_heap},
                   {.field = "default_heap", .note = leaks_set_default_heap}};

    for (size_t i = 0; i < G_N_ELEMENTS(actions); i++) {
        const uint64_t *key = number_in_event(event, actions[i].field);
        if (key) {
            actions[i].note(leaks, event, *key);
            return true;
        }
    }
    return false;
}

struct allocation {
    uint64_t key, size; /* the key is 0 if it failed */
    bool has_size;
};

/* In place, the allocator may grant less than was asked for, which is a failure, or more. */
static void apply_grant(struct allocation *allocation, uint64_t extra, uint64_t granted)
{
    if (granted < allocation->size)
        allocation->key = 0;
    else
        allocation->size += MIN(granted - allocation->size, extra);
}

static struct allocation allocation_of(const struct event *event, uint64_t key)
{
    const uint64_t *size = number_in_event(event, "size");
    if (!size) {
        const struct datum *text = event_field(event, "text");
        bool is_read = text && text->kind == DATUM_STRING;
        return (struct allocation){.key = key,
                                   .size = is_read ? text->size + 1 : 0,
                                   .has_size = is_read ? !text->is_cut : text && !key};
    }
    const uint64_t *count = number_in_event(event, "count");
    const uint64_t *extra = number_in_event(event, "extra");
    const uint64_t *granted = extra ? number_in_event(event, "granted") : NULL;
    struct allocation allocation = {.key = key, .size = *size, .has_size = !extra || granted};

    if (count && __builtin_mul_overflow(*count, *size, &allocation.size))
        allocation.size = UINT64_MAX;
    if (granted)
        apply_grant(&allocation, *extra, *granted);
    /* A failure to allocate no bytes leaves the old object freed. */
    if (!key && event_field(event, "frees_on_failure"))
        allocation.size = 0;
    return allocation;
}

bool allocator_note_return(struct leaks *leaks, const struct event *event)
{
    const uint64_t *key = number_in_event(event, "ptr");
    const uint64_t *duration = number_in_event(event, "duration");
    const uint64_t *heap = number_in_event(event, "heap");

    if (!key)
        return false;
    struct allocation allocation = allocation_of(event, *key);
    if (allocation.key && duration)
        leaks_forget_inner(leaks, event, *duration);
    leaks_note_allocation(leaks, event, allocation.key,
                          allocation.has_size || allocation.size ? &allocation.size : NULL);
    if (heap || event_field(event, "in_default_heap"))
        leaks_put_in_heap(leaks, event, allocation.key, heap ? *heap : 0);
    return allocation.has_size;
}
