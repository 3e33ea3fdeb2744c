/* The reasons for which a stack may lack frames, counted over a recording and reported at its end.
 */
#pragma once

#include "base/diagnostics.h"

enum stack_flaw {
    FLAW_NONE,
    FLAW_SMALL_COPY,   /* The stack continues past a copy that could be larger. */
    FLAW_LARGEST_COPY, /* It continues past the largest possible copy. */
    FLAW_MISSING_PAGE, /* It continues on a page that was not resident. */
    FLAW_NO_REGISTERS,
    FLAW_SIGNAL_STACK,   /* It continues on the stack that a signal interrupted. */
    FLAW_GO_STACK,       /* It continues on the other stack of a Go thread. */
    FLAW_DEFAULT_DEPTH,  /* It has more frames than are shown by default. */
    FLAW_FULL_CHAIN,     /* The kernel's call chain was full. */
    FLAW_RETURN_PROBE,   /* Another tool has replaced a return address. */
    FLAW_KERNEL_RETURN,  /* The kernel cannot unwind past its own return probe. */
    FLAW_BAD_RETURN,     /* A return address is not in any code. */
    FLAW_NOT_64_BIT,     /* The process has no 64-bit registers. */
    FLAW_NO_TABLES,      /* Some code has neither unwind tables nor a frame pointer. */
    FLAW_UNREADABLE,     /* A frame's file is gone or has changed. */
    FLAW_UNNAMED_CODE,   /* Some generated code is in no perf map. */
    FLAW_FRAME_POINTERS, /* A step used the frame pointer, which may skip callers. */
    FLAW_COUNT
};

struct stack_flaws {
    uint64_t counts[FLAW_COUNT];
    const char *objects[FLAW_COUNT]; /* the first file that had each flaw; or NULL */
};

/* `object` must outlive the counts, and may be NULL. */
void stack_flaws_count(struct stack_flaws *flaws, enum stack_flaw flaw, const char *object);
void stack_flaws_report(const struct stack_flaws *flaws, struct diagnostics *diagnostics);
