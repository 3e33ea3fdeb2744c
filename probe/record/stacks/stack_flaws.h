/* The reasons for which a stack may lack frames, counted over a recording and reported at its end.
 */
#pragma once

#include "base/diagnostics.h"

enum stack_flaw {
    FLAW_NONE,
    FLAW_SMALL_COPY,     /* it goes on past a copy that could be larger */
    FLAW_LARGEST_COPY,   /* or past the largest */
    FLAW_MISSING_PAGE,   /* or on a page that was not resident */
    FLAW_SIGNAL_STACK,   /* or on the stack that a signal interrupted */
    FLAW_GO_STACK,       /* or on the other stack of a Go thread */
    FLAW_DEFAULT_DEPTH,  /* it has more frames than are shown by default */
    FLAW_FULL_CHAIN,     /* the kernel's chain of return addresses had no more room */
    FLAW_RETURN_PROBE,   /* another tool has replaced a return address */
    FLAW_BAD_RETURN,     /* a return address is in no code */
    FLAW_NOT_64_BIT,     /* the process has no 64-bit registers */
    FLAW_NO_TABLES,      /* nothing tells how to leave some code */
    FLAW_UNREADABLE,     /* that code's file is gone or has changed */
    FLAW_UNNAMED_CODE,   /* no perf map names some generated code */
    FLAW_FRAME_POINTERS, /* some code was left by its frame pointer, which may skip callers */
    FLAW_COUNT
};

struct stack_flaws {
    uint64_t counts[FLAW_COUNT];
    const char *objects[FLAW_COUNT]; /* the first file in which each was met, or NULL */
};

/* `object` must outlive the counts, and may be NULL. */
void stack_flaws_count(struct stack_flaws *flaws, enum stack_flaw flaw, const char *object);
void stack_flaws_report(const struct stack_flaws *flaws, struct diagnostics *diagnostics);
