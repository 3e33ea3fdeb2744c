/*
 * Pairing one thread's entries with its returns, by the address of the frame.
 *
 * Stacks grow down, so a call whose frame is not above a new one has ended, whether or not it
 * returned. That fails only where a thread changes stacks, as for an interrupt or a signal.
 */
#pragma once

#include "record/call_sink.h"

struct open_call {
    const void *function; /* anything that tells one from another */
    uint64_t frame;
    uint64_t return_address; /* 0 if it is not known */
};

/* How control came to a function's start, when a call with that frame and return address is open.
 */
enum arrival { ARRIVAL_BY_CALL, ARRIVAL_BY_TAIL_CALL, ARRIVAL_BY_LOOP };

/* A NULL observer will do, as will a NULL for either function. */
struct pairing_observer {
    enum arrival (*arrival)(const void *open_function, const void *new_function);
    void (*ended)(void *state, const struct open_call *call, enum call_ending ending);
    void *state;
};

typedef struct pairing {
    GArray *calls;       /* struct open_call, innermost last */
    GHashTable *unwound; /* from a frame to the function that was last taken to be unwound there */
} Pairing;

struct pairing *pairing_new(void);
void pairing_free(struct pairing *pairing);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pairing, pairing_free)
/* A forked child returns from the calls that its parent made. */
void pairing_inherit(struct pairing *child, const struct pairing *parent);

enum entry_stack {
    ON_SAME_STACK,
    ON_HANDLER_STACK, /* which may be anywhere, so only a call in the very same frame has ended */
};

/* Ends the calls that this one shows to be over, and opens it. False if it is only a loop's turn.
 */
bool pairing_enter(struct pairing *pairing, struct open_call call, enum entry_stack stack,
                   const struct pairing_observer *observer);
/* The open call of that function in that frame, or NULL. It lasts until the pairing changes. */
const struct open_call *pairing_find(const struct pairing *pairing, const void *function,
                                     uint64_t frame);
/*
 * Whether that call was ended as unwound, and no other has had its frame since. An exit of such a
 * call shows that the thread had only changed stacks.
 */
bool pairing_took_for_unwound(const struct pairing *pairing, const void *function, uint64_t frame);
/* Ends a call, those that it was the tail call of, and first all that are still open inside it. */
void pairing_leave(struct pairing *pairing, const struct open_call *call, enum call_ending ending,
                   const struct pairing_observer *observer);
/* Ends the innermost calls whose frames lie below this address. */
void pairing_unwind(struct pairing *pairing, uint64_t frame,
                    const struct pairing_observer *observer);
/* Ends a call whose exit cannot be seen any more, and all inside it, as unfinished. */
void pairing_abandon(struct pairing *pairing, const struct open_call *call,
                     const struct pairing_observer *observer);
void pairing_end_all(struct pairing *pairing, const struct pairing_observer *observer);

enum { MOST_USER_RETURNS = 64 };

/* Whether the kernel, which keeps only so many uprobes' returns pending, would drop this frame's.
 */
bool pairing_is_too_deep(const struct pairing *pairing, uint64_t frame);
