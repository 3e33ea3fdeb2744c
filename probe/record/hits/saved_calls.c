#include "saved_calls.h"

enum { MOST_SAVED_CALLS = 131072 };
/* Kernel calls share one owner. Their frames are unique, and an exec can change a task's id. */
enum { KERNEL_OWNER = 0 };

static void clear_call(void *call)
{
    g_clear_pointer(&((struct saved_call *)call)->parameters, g_rc_box_release);
}

struct span_table *saved_calls_table_new(void)
{
    return span_table_new((struct span_table_options){.span_size = sizeof(struct saved_call),
                                                      .owner_size = sizeof(struct thread_spans),
                                                      .most_spans = MOST_SAVED_CALLS,
                                                      .is_indexed = true,
                                                      .clear_span = clear_call});
}

static struct span_id id_of(const struct origin *origin, const struct binding *entry,
                            uint64_t frame)
{
    return (struct span_id){.owner = entry->is_uprobe ? origin_thread_key(origin) : KERNEL_OWNER,
                            .key = frame,
                            .kind = entry};
}

struct saved_call *saved_calls_find(const struct saved_calls *calls, const struct origin *origin,
                                    const struct binding *entry, uint64_t frame)
{
    return span_find(calls->table, id_of(origin, entry, frame));
}

static void count_unreturned(const struct saved_calls *calls, const struct saved_call *call)
{
    const struct binding *entry = call->span.kind;
    struct hit_counts *counts = &recording_account(calls->result, entry->group)->counts;

    if (call->parameters && !call->is_inherited)
        *(call->has_ended ? &counts->unwound : &counts->open) += 1;
}

struct saved_call *saved_calls_open(const struct saved_calls *calls, const struct origin *origin,
                                    const struct binding *entry, uint64_t frame)
{
    struct saved_call *call = saved_calls_find(calls, origin, entry, frame);

    if (call) {
        call->has_ended = true;
        if (!entry->loops_to_entry)
            count_unreturned(calls, call);
        span_close(calls->table, call);
    }
    call = entry->is_uprobe ? thread_span_open(calls->table, origin, frame, entry)
                            : span_open(calls->table, id_of(origin, entry, frame));
    if (call) {
        call->time = origin->time;
        call->tid = origin->tid;
    }
    return call;
}

static void inherit(const struct saved_calls *calls, const struct thread_spans *parent,
                    struct origin child)
{
    FOR_EACH_SPAN (const struct saved_call, call, parent) {
        child.time = call->time;
        struct saved_call *copy = saved_calls_open(calls, &child, call->span.kind, call->span.key);
        if (!copy)
            return;
        copy->is_inherited = true;
        copy->parameters = call->parameters ? g_rc_box_acquire(call->parameters) : NULL;
    }
}

void saved_calls_note(const struct saved_calls *calls, const struct task_note *note)
{
    struct origin origin = {.pid = note->pid, .tid = note->tid};
    const struct thread_spans *parent = thread_forked_in(calls->table, note);
    const struct span_owner *kernel = span_owner(calls->table, KERNEL_OWNER);

    if (parent)
        inherit(calls, parent, origin);
    if (note->change != TASK_ENDED && note->change != TASK_EXECUTED)
        return;
    g_autoptr(GPtrArray) threads = threads_ending_with(calls->table, &origin);
    FOR_EACH_POINTER (const struct span_owner, thread, threads) {
        FOR_EACH_SPAN (struct saved_call, call, thread) {
            call->has_ended = true;
            count_unreturned(calls, call);
        }
        span_close_owner(calls->table, thread->id);
    }
    if (!kernel || note->change != TASK_ENDED)
        return;
    /* These stay open, because the kernel reports an exit before the task's last returns. */
    FOR_EACH_SPAN (struct saved_call, call, kernel)
        call->has_ended |= call->tid == note->tid;
}

void saved_calls_finish(const struct saved_calls *calls)
{
    g_autoptr(GPtrArray) owners = span_owners(calls->table, NULL, NULL);

    FOR_EACH_POINTER (const struct span_owner, owner, owners) {
        FOR_EACH_SPAN (const struct saved_call, call, owner)
            count_unreturned(calls, call);
    }
    span_close_all(calls->table);
}
