#include "return_addresses.h"

struct span_table *return_addresses_new(void)
{
    return span_table_new((struct span_table_options){.span_size = sizeof(struct replaced_address),
                                                      .owner_size = sizeof(struct thread_spans)});
}

const struct replaced_address *return_addresses_unwind(struct span_table *table,
                                                       const struct origin *origin, uint64_t frame)
{
    struct replaced_address *call;

    while ((call = span_innermost(table, origin_thread_key(origin))) && call->span.key < frame)
        span_close(table, call);
    return call;
}

static void add(struct span_table *table, const struct origin *origin, uint64_t frame,
                uint64_t return_address)
{
    struct replaced_address *call = thread_span_open(table, origin, frame, NULL);
    call->return_address = return_address;
}

bool return_addresses_save(struct span_table *table, const struct origin *origin, uint64_t frame,
                           uint64_t return_address)
{
    return_addresses_unwind(table, origin, frame + 1);
    if (is_too_deep_for_return_probe(table, origin, frame))
        return false;
    add(table, origin, frame, return_address);
    return true;
}

void return_addresses_note(struct span_table *table, const struct task_note *note)
{
    struct origin origin = {.pid = note->pid, .tid = note->tid};
    const struct thread_spans *parent = thread_forked_in(table, note);

    if (note->change == TASK_ENDED || note->change == TASK_EXECUTED || parent)
        span_close_owner(table, origin_thread_key(&origin));
    if (!parent)
        return;
    FOR_EACH_SPAN (const struct replaced_address, call, parent)
        add(table, &origin, call->span.key, call->return_address);
}
