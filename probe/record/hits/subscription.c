#include "record/subscription.h"

enum { DWARF_STACK_BYTES = 32768, FRAME_POINTER_STACK_BYTES = 1024 };

static enum stack_mode mode_for(struct stack_request own, struct stack_request global)
{
    if (own.mode != STACK_UNSET)
        return own.mode;
    /* An event that asks for a depth gets a stack, even if the command wants none. */
    if (stack_is_wanted(global.mode) || (global.mode == STACK_NONE && !own.depth))
        return global.mode;
    return own.depth || global.depth ? STACK_DWARF : STACK_NONE;
}

struct subscription subscription_for(struct stack_request own, struct stack_request global)
{
    unsigned depth = own.depth ?: global.depth;
    struct subscription subscription = {.stack_mode = mode_for(own, global),
                                        .stack_depth = depth ?: DEFAULT_STACK_DEPTH,
                                        .stack_bytes = own.bytes ?: global.bytes};

    if (subscription.stack_mode == STACK_FRAME_POINTERS)
        subscription.stack_bytes = FRAME_POINTER_STACK_BYTES;
    else if (subscription.stack_mode == STACK_DWARF && !subscription.stack_bytes)
        subscription.stack_bytes =
            depth > DEFAULT_STACK_DEPTH ? MOST_STACK_BYTES : DWARF_STACK_BYTES;
    return subscription;
}
