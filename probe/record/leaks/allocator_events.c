#include "allocator_events.h"

struct allocation {
    uint64_t key, size; /* The key is 0 if the allocation failed. */
    bool has_size;
};

/* When it resizes in place, the allocator may grant more than requested. Less is a failure. */
static void apply_grant(struct allocation *allocation, uint64_t extra, uint64_t granted)
{
    if (granted < allocation->size)
        allocation->key = 0;
    else
        allocation->size += MIN(granted - allocation->size, extra);
}

static struct allocation allocation_of(const struct event *event, uint64_t key)
{
    const uint64_t *size = event_number(event, "size");
    if (!size) {
        const struct datum *text = event_field(event, "text");
        bool is_read = text && text->kind == DATUM_STRING;
        return (struct allocation){.key = key,
                                   .size = is_read ? text->size + 1 : 0,
                                   .has_size = is_read ? !text->is_cut : text && !key};
    }
    const uint64_t *count = event_number(event, "count");
    const uint64_t *extra = event_number(event, "extra");
    const uint64_t *granted = extra ? event_number(event, "granted") : NULL;
    struct allocation allocation = {.key = key, .size = *size, .has_size = !extra || granted};

    if (count && __builtin_mul_overflow(*count, *size, &allocation.size))
        allocation.size = UINT64_MAX;
    if (granted)
        apply_grant(&allocation, *extra, *granted);
    /* This function frees the old object even if it fails, like an allocation of size 0. */
    if (!key && event_field(event, "frees_on_failure"))
        allocation.size = 0;
    return allocation;
}

/* With a status other than 0, nothing was stored at the place that "ptr" was read from. */
static const uint64_t *key_of(const struct event *hit)
{
    static const uint64_t of_failure = 0;
    const uint64_t *key = event_number(hit, "ptr");

    if (!event_field(hit, "status"))
        return key;
    const uint64_t *status = event_number(hit, "status");
    return !status ? NULL : (int)*status ? &of_failure : key;
}

bool allocator_send_return(struct event hit, struct event_sink *sink)
{
    static const char *const kept[] = {"heap", "in_default_heap"};
    const uint64_t *key = key_of(&hit);
    struct allocation allocation = key ? allocation_of(&hit, *key) : (struct allocation){0};
    struct datum fields[G_N_ELEMENTS(kept) + 3] = {datum_of_address("ptr", allocation.key),
                                                   datum_of_unsigned("size", allocation.size)};
    unsigned count = 2;

    if (!key)
        fields[0].kind = DATUM_NULL;
    if (!allocation.has_size && !allocation.size)
        fields[1].kind = DATUM_NULL;
    fields[1].is_cut = !allocation.has_size && allocation.size;
    if (event_number(&hit, "duration"))
        fields[count++] = datum_of_unsigned("duration", *event_number(&hit, "duration"));
    for (size_t i = 0; i < G_N_ELEMENTS(kept); i++) {
        if (event_field(&hit, kept[i]))
            fields[count++] = *event_field(&hit, kept[i]);
    }
    hit.fields = fields;
    hit.field_count = count;
    return sink_take(sink, &hit);
}
