#include "pairing.h"

enum { MOST_CALLS_PASSED_OVER = 64 };

struct pairing *pairing_new(void)
{
    struct pairing *pairing = g_new(struct pairing, 1);
    *pairing = (struct pairing){.calls = ARRAY_OF(struct open_call)};
    return pairing;
}

void pairing_free(struct pairing *pairing)
{
    g_array_unref(pairing->calls);
    g_clear_pointer(&pairing->unwound, g_hash_table_unref);
    g_free(pairing);
}

void pairing_inherit(struct pairing *child, const struct pairing *parent)
{
    g_array_append_vals(child->calls, parent->calls->data, parent->calls->len);
}

static struct open_call *call_at(const struct pairing *pairing, unsigned depth)
{
    return &g_array_index(pairing->calls, struct open_call, depth);
}

/* NULL if none is open. */
static const struct open_call *innermost(const struct pairing *pairing)
{
    return pairing->calls->len ? call_at(pairing, pairing->calls->len - 1) : NULL;
}

static void end_innermost(struct pairing *pairing, enum call_ending ending,
                          const struct pairing_observer *observer)
{
    const struct open_call *call = innermost(pairing);
    if (observer && ending == ENDING_UNWOUND) {
        pairing->unwound = pairing->unwound ?: g_hash_table_new(NULL, NULL);
        g_hash_table_insert(pairing->unwound, KEY(call->frame), (void *)call->function);
    }
    if (observer && observer->ended)
        observer->ended(observer->state, call, ending);
    g_array_set_size(pairing->calls, pairing->calls->len - 1);
}

static enum arrival arrival_of(const struct open_call *open, const struct open_call *call,
                               const struct pairing_observer *observer)
{
    bool is_same_frame = open->frame == call->frame && open->return_address == call->return_address;
    if (!is_same_frame || !observer || !observer->arrival)
        return ARRIVAL_BY_CALL;
    return observer->arrival(open->function, call->function);
}

static bool takes_frame_of(const struct open_call *open, const struct open_call *call,
                           enum entry_stack stack)
{
    return stack == ON_HANDLER_STACK ? open->frame == call->frame : open->frame <= call->frame;
}

bool pairing_enter(struct pairing *pairing, struct open_call call, enum entry_stack stack,
                   const struct pairing_observer *observer)
{
    while (innermost(pairing) && takes_frame_of(innermost(pairing), &call, stack)) {
        enum arrival arrival = arrival_of(innermost(pairing), &call, observer);
        if (arrival == ARRIVAL_BY_LOOP)
            return false;
        if (arrival == ARRIVAL_BY_TAIL_CALL)
            break;
        end_innermost(pairing, ENDING_UNWOUND, observer);
    }
    if (pairing->unwound)
        g_hash_table_remove(pairing->unwound, KEY(call.frame));
    g_array_append_val(pairing->calls, call);
    return true;
}

bool pairing_took_for_unwound(const struct pairing *pairing, const void *function, uint64_t frame)
{
    return pairing->unwound && g_hash_table_lookup(pairing->unwound, KEY(frame)) == function;
}

const struct open_call *pairing_find(const struct pairing *pairing, const void *function,
                                     uint64_t frame)
{
    for (unsigned depth = pairing->calls->len; depth-- > 0;) {
        const struct open_call *call = call_at(pairing, depth);
        if (call->frame == frame && call->function == function)
            return call;
        /* A few frames above the one sought may be on another stack. */
        if (call->frame > frame && pairing->calls->len - depth > MOST_CALLS_PASSED_OVER)
            break;
    }
    return NULL;
}

void pairing_leave(struct pairing *pairing, const struct open_call *call, enum call_ending ending,
                   const struct pairing_observer *observer)
{
    uint64_t frame = call->frame;
    while (innermost(pairing) != call)
        end_innermost(pairing, ENDING_UNWOUND, observer);
    while (innermost(pairing) && innermost(pairing)->frame == frame)
        end_innermost(pairing, ending, observer);
}

void pairing_unwind(struct pairing *pairing, uint64_t frame,
                    const struct pairing_observer *observer)
{
    while (innermost(pairing) && innermost(pairing)->frame < frame)
        end_innermost(pairing, ENDING_UNWOUND, observer);
}

void pairing_abandon(struct pairing *pairing, const struct open_call *call,
                     const struct pairing_observer *observer)
{
    for (unsigned depth = call - call_at(pairing, 0); pairing->calls->len > depth;)
        end_innermost(pairing, ENDING_UNFINISHED, observer);
}

void pairing_end_all(struct pairing *pairing, const struct pairing_observer *observer)
{
    while (innermost(pairing))
        end_innermost(pairing, ENDING_UNWOUND, observer);
}

bool pairing_is_too_deep(const struct pairing *pairing, uint64_t frame)
{
    unsigned outer_frames = 0;
    if (pairing->calls->len < MOST_USER_RETURNS)
        return false;
    for (unsigned depth = pairing->calls->len; depth-- > 0 && outer_frames < MOST_USER_RETURNS;) {
        if (call_at(pairing, depth)->frame > frame) {
            frame = call_at(pairing, depth)->frame;
            outer_frames++;
        }
    }
    return outer_frames == MOST_USER_RETURNS;
}
