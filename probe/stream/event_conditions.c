#include "stream/event_conditions.h"

static bool read_field(const void *event, const char *name, struct field_content *content)
{
    const struct datum *field = event_field(event, name);
    if (!field || field->kind == DATUM_NULL)
        return false;
    *content = (struct field_content){.number = field->number};
    if (field->kind == DATUM_STRING)
        content->text = (struct text_subject){.bytes = bytes_at(field->text, field->size),
                                              .is_cut = field->is_cut};
    return true;
}

bool event_evaluate(const struct event *event, struct bytes record, const struct expr *expr,
                    uint64_t *value)
{
    const struct origin *origin = &event->origin;
    uint64_t contexts[CONTEXT_COUNT] = {[CONTEXT_PID] = origin->pid,
                                        [CONTEXT_TID] = origin->tid,
                                        [CONTEXT_CPU] = origin->cpu,
                                        [CONTEXT_TIME] = origin->time};
    struct machine_state state = {.memory = record.data,
                                  .memory_size = record.size,
                                  .contexts = contexts,
                                  .comm = origin->comm,
                                  .read_field = read_field,
                                  .event = event};

    return expr_evaluate(expr, &state, value);
}

enum truth event_meets(const struct event *event, struct bytes record, const struct expr *test)
{
    uint64_t value;

    if (!event_evaluate(event, record, test, &value))
        return TRUTH_UNDECIDED;
    return value ? TRUTH_TRUE : TRUTH_FALSE;
}
