#include "pairing.h"

enum { MOST_PENDING_CALLS = 4096, MOST_USER_RETURNS = 64, MOST_CALLS_PASSED_OVER = 64 };

struct pending_call *pairing_find(struct task *task, const struct binding *entry, uint64_t frame)
{
    GArray *calls = task->parameters;
    for (unsigned i = calls->len; i-- > 0;) {
        struct pending_call *call = &g_array_index(calls, struct pending_call, i);
        if (call->frame == frame && call->binding == entry)
            return call;
        if (call->frame > frame && calls->len - i > MOST_CALLS_PASSED_OVER)
            break;
    }
    return NULL;
}

void pairing_forget(struct task *task, const struct pending_call *call)
{
    if (call)
        g_array_remove_index(task->parameters,
                             call - (struct pending_call *)(void *)task->parameters->data);
}

/* The kernel keeps only so many return probes pending in a thread, and tells nobody of the rest. */
static bool is_too_deep_to_return(const GArray *calls, uint64_t frame)
{
    unsigned outer = 0;
    for (unsigned i = calls->len;
         i-- > 0 && calls->len >= MOST_USER_RETURNS && outer < MOST_USER_RETURNS;) {
        uint64_t next = g_array_index(calls, struct pending_call, i).frame;
        outer += next > frame;
        frame = MAX(frame, next);
    }
    return outer == MOST_USER_RETURNS;
}

/*
 * Nothing is pruned by address here: a task's interrupts and signal handlers have stacks of their
 * own. What a longjmp leaves behind is replaced when its frame is used again, or pushed out.
 */
bool pairing_save_parameters(struct task *task, const struct binding *entry, uint64_t frame,
                             const struct sample *sample, const struct raw_record *record)
{
    const struct channel *channel = sample->event->owner;
    if (sample->event->is_user && is_too_deep_to_return(task->parameters, frame))
        return false;
    struct pending_call call = {.frame = frame,
                                .binding = entry,
                                .record = record ? g_bytes_new(record->data, record->size) : NULL,
                                .format = channel->format};
    pairing_forget(task, pairing_find(task, entry, frame));
    if (task->parameters->len == MOST_PENDING_CALLS)
        g_array_remove_index(task->parameters, 0);
    g_array_append_val(task->parameters, call);
    return true;
}

bool pairing_save_return_address(struct task *task, uint64_t frame, uint64_t return_address)
{
    /* After a tail call the address has been replaced already, and was saved then. */
    if (!task_mapping_at(task, return_address))
        return true;
    pending_calls_prune(task->return_addresses, frame + 1);
    if (is_too_deep_to_return(task->return_addresses, frame))
        return false;
    g_array_append_val(task->return_addresses,
                       ((struct pending_call){.frame = frame, .return_address = return_address}));
    return true;
}

void pairing_heed_gaps(struct task *task, unsigned gaps)
{
    if (task->gaps_heeded == gaps)
        return;
    task->gaps_heeded = gaps;
    g_array_set_size(task->parameters, 0);
    g_array_set_size(task->return_addresses, 0);
}
