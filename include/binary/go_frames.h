/*
 * Unwinds Go code with the tables that Go's runtime uses. A thread of a Go program has two stacks.
 * Go code runs on the current goroutine's stack, while C code and parts of the runtime run on the
 * system stack. Calls may go back and forth between the two.
 */
#pragma once

#include "binary/binary.h"

enum go_frame_kind {
    GO_NO_FRAME, /* the code is not Go's, or older than Go 1.18 */
    GO_PLAIN_FRAME,
    GO_OUTERMOST_FRAME,
    GO_INJECTED_FRAME,     /* a signal handler has faked the call of this function */
    GO_SIGNAL_FRAME,       /* the outermost on the stack for signal handlers */
    GO_SYSTEM_STACK_FRAME, /* it calls a function of the runtime on the system stack */
    GO_CALL_OF_C_FRAME,    /* it calls C, on the system stack */
    GO_CALLBACK_FRAME,     /* C has called it, and it has a frame on each stack */
    GO_UNKNOWN_FRAME,      /* it changes stacks in some other way */
};

struct go_frame {
    enum go_frame_kind kind;
    unsigned size; /* from the stack pointer to the return address */
    /*
     * In a call of C, this is the offset of two saved words. If the second is 0, the thread was
     * already on the system stack, and the first is its previous stack pointer.
     */
    unsigned saved_stack_offset;
};

struct go_frame go_frame_at(struct binary *binary, uint64_t address);

/* Offsets in the runtime's struct g, a goroutine, and its struct m, a thread. */
enum { GO_STACK_TOP = 8, GO_THREAD = 48, GO_SAVED_STACK_POINTER = 56, GO_SYSTEM_GOROUTINE = 0 };

/* The offsets that differ between programs. */
struct go_thread_layout {
    /*
     * The offset of the current goroutine's pointer from the thread pointer. On the system stack,
     * that goroutine is the runtime's g0.
     */
    int32_t running_goroutine;
    uint64_t offset_slot;   /* in a library, the GOT slot that has that offset instead; else 0 */
    int32_t user_goroutine; /* in the struct m */
    bool has_cgo;
    /* Without cgo, arm64 has the current goroutine only in the architecture's register for it. */
    bool is_in_register;
};

/* Returns false unless the binary has code from Go 1.18 or later. */
bool go_thread_layout_of(struct binary *binary, struct go_thread_layout *layout);
