#include "stream/event.h"

bool event_is_about_recording(const struct event *event)
{
    return event->kind == EVENT_GAP || event->kind == EVENT_LOST ||
           event->kind == EVENT_THROTTLED || event->kind == EVENT_TICK ||
           event->kind == EVENT_PERIOD || event->kind == EVENT_RERUN || event->kind == EVENT_END;
}

bool event_continues_call(const struct event *event)
{
    return event->kind == EVENT_LINE || event->kind == EVENT_STRETCH || event->kind == EVENT_RETURN;
}

const struct datum *event_field(const struct event *event, const char *name)
{
    for (unsigned i = 0; i < event->field_count; i++) {
        /* This runs several times for each hit, and the first letter rules out most fields. */
        if (*event->fields[i].name == *name && strcmp(event->fields[i].name, name) == 0)
            return &event->fields[i];
    }
    return NULL;
}

const uint64_t *event_number(const struct event *event, const char *name)
{
    const struct datum *datum = event_field(event, name);
    return datum && datum_is_integer(datum) ? &datum->number : NULL;
}

const struct datum *event_distinct_fields(const struct event *event, GArray *buffer,
                                          unsigned *count)
{
    *count = event->field_count;
    if (!event->site || !event->site->extra_count)
        return event->fields;
    g_array_set_size(buffer, 0);
    for (unsigned i = 0; i < event->field_count; i++) {
        const struct datum *field = &event->fields[i];
        if (i + event->site->extra_count < event->field_count ||
            event_field(event, field->name) == field)
            g_array_append_val(buffer, *field);
    }
    *count = buffer->len;
    return (const void *)buffer->data;
}

void event_copy_to(struct event *copy, const struct event *event)
{
    *copy = *event;
    copy->stack = stack_ref(event->stack);
    copy->fields = event->field_count ? data_copy(event->fields, event->field_count) : NULL;
    copy->result = event->result ? data_copy(event->result, 1) : NULL;
    copy->cause = event->cause ? g_memdup2(event->cause, sizeof(*event->cause)) : NULL;
    if (copy->cause)
        stack_ref(copy->cause->stack);
    copy->amounts = NULL;
    copy->throttling = NULL;
    copy->outcome = NULL;

    struct value_change *changes = g_new(struct value_change, event->change_count);
    for (unsigned i = 0; i < event->change_count; i++) {
        changes[i] = event->changes[i];
        changes[i].value = data_copy(event->changes[i].value, 1);
    }
    copy->changes = changes;
}

struct event event_copy(const struct event *event)
{
    struct event copy;

    event_copy_to(&copy, event);
    return copy;
}

static size_t size_of_data(const struct datum *data)
{
    return data ? g_rc_box_get_size((void *)data) : 0;
}

static size_t size_of_stack(const struct stack *stack)
{
    return stack ? stack->frames->len * sizeof(struct frame) : 0;
}

size_t event_copy_size(const struct event *copy)
{
    size_t size = sizeof(*copy) + size_of_data(copy->fields) + size_of_data(copy->result) +
                  size_of_stack(copy->stack);

    if (copy->cause)
        size += sizeof(*copy->cause) + size_of_stack(copy->cause->stack);
    for (unsigned i = 0; i < copy->change_count; i++)
        size += sizeof(*copy->changes) + size_of_data(copy->changes[i].value);
    return size;
}

static void release_data(const struct datum *data)
{
    if (data)
        g_rc_box_release((void *)data);
}

void event_clear(struct event *copy)
{
    stack_unref(copy->stack);
    if (copy->cause)
        stack_unref(copy->cause->stack);
    g_free((void *)copy->cause);
    release_data(copy->fields);
    release_data(copy->result);
    for (unsigned i = 0; i < copy->change_count; i++)
        release_data(copy->changes[i].value);
    g_free((void *)copy->changes);
}

struct event_sink *sink_new(struct arena *arena, bool (*take)(void *, const struct event *),
                            void *state)
{
    struct event_sink sink = {.take = take, .state = state};
    return arena_copy(arena, &sink, sizeof(sink));
}

static bool take_in_both(void *state, const struct event *event)
{
    struct event_sink **sinks = state;
    bool first_is_open = sink_take(sinks[0], event);
    return sink_take(sinks[1], event) && first_is_open;
}

struct event_sink *sink_tee(struct arena *arena, struct event_sink *first,
                            struct event_sink *second)
{
    struct event_sink *sinks[] = {first, second};
    return sink_new(arena, take_in_both, arena_copy(arena, sinks, sizeof(sinks)));
}

struct datum datum_of_text(const char *name, const char *text)
{
    if (!text)
        return (struct datum){.name = name, .kind = DATUM_NULL};
    return (struct datum){.name = name, .kind = DATUM_STRING, .text = text, .size = strlen(text)};
}

struct datum datum_of_unsigned(const char *name, uint64_t number)
{
    return (struct datum){
        .name = name, .kind = DATUM_UNSIGNED, .size = sizeof(number), .number = number};
}

struct datum datum_of_address(const char *name, uint64_t address)
{
    return (struct datum){
        .name = name, .kind = DATUM_ADDRESS, .size = sizeof(address), .number = address};
}

const char *call_ending_name(enum call_ending ending)
{
    static const char *const names[] = {[ENDING_RETURNED] = "returned",
                                        [ENDING_TAIL_CALL] = "tail call",
                                        [ENDING_UNWOUND] = "unwound",
                                        [ENDING_UNFINISHED] = "unfinished"};
    return names[ending];
}

const char *task_state_name(enum task_state state)
{
    static const char *const names[] = {
        [STATE_RUNNING] = "running", [STATE_BLOCKED] = "blocked", [STATE_RUNNABLE] = "runnable"};
    return names[state];
}

const char *cause_kind_name(enum cause_kind kind)
{
    static const char *const names[] = {
        [CAUSE_TASK] = "task",        [CAUSE_SOFTIRQ] = "softirq",     [CAUSE_SIGNAL] = "signal",
        [CAUSE_TIMER] = "timer",      [CAUSE_INTERRUPT] = "interrupt", [CAUSE_POLLER] = "poller",
        [CAUSE_OUTSIDER] = "outsider"};
    return names[kind];
}
