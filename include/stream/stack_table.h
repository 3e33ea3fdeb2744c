/*
 * The numbered stacks of a stream.
 *
 * Equal stacks share an entry. The table keeps only the recent ones and those that someone holds a
 * reference to, so its memory does not grow with the length of a recording.
 */
#pragma once

#include "base/base.h"
#include "value/code_frame.h"

/* What it points to lasts as long as the stream. Frames in the same code have the same `code`. */
struct frame {
    const struct code_frame *code;
    const char *object; /* or NULL */
    uint64_t address;
};

static inline bool frame_is_in_kernel(const struct frame *frame)
{
    return (int64_t)frame->address < 0;
}

/* The frame must be the outermost of the kernel's, so that the trap came from a program. */
static inline bool frame_is_uprobe_trap(const struct frame *frame)
{
    return g_strcmp0(frame->code->function, "asm_exc_int3") == 0 ||
           g_strcmp0(frame->code->function, "asm_exc_debug") == 0;
}

struct stack {
    uint64_t number; /* from 1; it is never reused */
    GArray *frames;  /* struct frame, innermost first */
    unsigned references;
    struct stack_table *table;
};

struct stack_table *stack_table_new(void);
/* Every reference must have been released. */
void stack_table_free(struct stack_table *table);

/* Returns the entry for these frames, which lasts at least until the next call. */
const struct stack *stack_table_add(struct stack_table *table, const GArray *frames);
/* Both accept NULL. */
const struct stack *stack_ref(const struct stack *stack);
void stack_unref(const struct stack *stack);

/*
 * Replaces the frames of each stack that someone still holds. A recorder uses this to look up names
 * only for the stacks that will be shown. The table takes the array that `rewrite` returns.
 */
void stack_table_rewrite(struct stack_table *table,
                         GArray *(*rewrite)(void *state, const GArray *frames), void *state);
/* Returns NULL if it is not known. */
static inline const char *stack_innermost_function(const struct stack *stack)
{
    return stack && stack->frames->len
               ? g_array_index(stack->frames, struct frame, 0).code->function
               : NULL;
}
