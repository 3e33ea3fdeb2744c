#include "completed_fields.h"

#include "resolve/counterparts.h"

void compute_extras(struct dispatcher *dispatcher, const struct hit *hit, struct event *event)
{
    const struct binding *binding = hit->owner;
    const struct origin *origin = &event->origin;
    uint64_t contexts[CONTEXT_COUNT] = {[CONTEXT_PID] = origin->pid,
                                        [CONTEXT_TID] = origin->tid,
                                        [CONTEXT_CPU] = origin->cpu,
                                        [CONTEXT_TIME] = origin->time};
    struct machine_state state = {.memory = hit->sample->record.data,
                                  .memory_size = hit->sample->record.size,
                                  .contexts = contexts,
                                  .comm = origin->comm};
    unsigned inner = 1;

    GArray *fields = dispatcher->fields = dispatcher->fields ?: ARRAY_OF(struct datum);
    FOR_EACH_POINTER (const struct shape, shape, binding->shapes)
        inner += shape_inner_data(shape);
    dispatcher->room = g_array_set_size(dispatcher->room ?: ARRAY_OF(struct datum), inner);

    struct datum *room = (void *)dispatcher->room->data;
    g_array_append_vals(g_array_set_size(fields, 0), event->fields, event->field_count);
    FOR_EACH_POINTER (const struct shape, shape, binding->shapes) {
        struct datum datum = datum_of_shape(shape, &state, &room);
        g_array_append_val(fields, datum);
    }
    event->fields = (void *)fields->data;
    event->field_count = fields->len;
}

void name_symbols(const struct dispatcher *dispatcher, const struct task *task,
                  const struct datum *data, unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        struct datum *datum = (struct datum *)&data[i];
        if (datum->meaning.kind == MEANING_SYMBOL && datum_is_integer(datum))
            datum->label = symbolizer_label(dispatcher->symbolizer, task, datum->number);
        name_symbols(dispatcher, task, datum->elements, datum_element_count(datum));
    }
}

void fill_in_function(const struct site *site, unsigned first, struct datum *data, unsigned count)
{
    for (unsigned i = 0; i < count && first + i < site->captures->len; i++) {
        if (capture_known_value(&g_array_index(site->captures, struct capture, first + i)) ==
            KNOWN_FUNCTION)
            data[i] = datum_of_text(data[i].name, site->function);
    }
}

void fill_in_function_of_hit(const struct hit *hit)
{
    const struct binding *binding = hit->owner;

    if (binding->named_site)
        fill_in_function(binding->named_site, 0, hit->fields, hit->field_count);
    if (hit->opening)
        fill_in_function_of_hit(hit->opening);
}

void fill_in_known_values(const struct hit *hit, const struct event *event,
                          const struct saved_call *call)
{
    const GArray *captures = ((const struct binding *)hit->owner)->captures;
    const struct origin *origin = &event->origin;
    uint64_t numbers[] = {[KNOWN_PID] = origin->pid,
                          [KNOWN_TID] = origin->tid,
                          [KNOWN_CPU] = origin->cpu,
                          [KNOWN_TIME] = origin->time,
                          [KNOWN_DURATION] = call ? origin->time - call->time : 0};

    for (unsigned i = 0; captures && i < captures->len; i++) {
        const struct capture *capture = &g_array_index(captures, struct capture, i);
        enum known_value known = capture_known_value(capture);
        if (known == KNOWN_FUNCTION || (known == KNOWN_CPU && origin->cpu == UNKNOWN_CPU))
            continue;
        if (known == KNOWN_COMM)
            hit->fields[i] = (struct datum){.name = capture->name,
                                            .kind = DATUM_STRING,
                                            .text = origin->comm,
                                            .size = strlen(origin->comm)};
        else if (known != KNOWN_NOT && !capture->is_withheld && (call || known != KNOWN_DURATION))
            hit->fields[i] = datum_of_capture(capture, numbers[known]);
    }
}

void compare_counterparts(struct dispatcher *dispatcher, const struct binding *binding,
                          struct event *event)
{
    const struct capture *captures = (const void *)binding->compared->data;
    GArray *changes = dispatcher->changes =
        g_array_set_size(dispatcher->changes ?: ARRAY_OF(struct value_change), 0);
    unsigned end = event->field_count;

    event->field_count -= binding->counterpart_count;
    for (unsigned field = 0, other = event->field_count; other < end; other++) {
        while (captures[field].name != captures[other].name)
            field++;
        bool is_later = capture_is_read_at_entry(&captures[field]);
        struct value_change change = {
            .value = &event->fields[other], .field = field, .is_earlier = !is_later};
        /*
         * A call that began before the recording has no value from its entry, and a tail call has
         * none from its return.
         */
        bool has_both = is_later ? !captures[other].is_withheld
                                 : change.value->kind != DATUM_NULL && !captures[field].is_withheld;
        if (has_both && !datum_equal(change.value, &event->fields[field]))
            g_array_append_val(changes, change);
    }
    event->changes = (void *)changes->data;
    event->change_count = changes->len;
}

void name_extras(const struct dispatcher *dispatcher, const struct event *event)
{
    struct datum *extras = (struct datum *)event->fields + event->field_count;

    extras -= event->site->extra_count;
    for (unsigned i = 0; i < event->site->extra_count; i++)
        extras[i].name = ((const struct argument *)dispatcher->extras->pdata[i])->text;
}
