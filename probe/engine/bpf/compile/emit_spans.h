/*
 * The span table, which is the only way in which BPF programs pair one hit with another.
 *
 * One hit opens a span and stores a value in it. Later hits with the same key can find the value,
 * and one of them closes the span. A call is a span keyed by its stack frame, and a gate's state is
 * a span keyed by its task. The table never evicts: a span that does not fit is counted as lost.
 */
#pragma once

#include "emitter.h"

enum { PROCESS_ID_SHIFT = 32 };

/* A member of the struct span_key that starts at the cell `key`. */
#define KEY_PART(key, member)                                                                      \
    CELL((key).base, (key).offset + (int)offsetof(struct span_key, member),                        \
         sizeof(((struct span_key *)0)->member))

/* The task that is part of a key. A span with no owner can be closed by any task. */
enum span_owner { OWNER_NONE, OWNER_THREAD, OWNER_PROCESS };

struct span_request {
    unsigned kind;               /* Spans of different kinds never match. */
    const struct expr *words[2]; /* These are the rest of the key. NULL stands for 0. */
    enum span_owner owner;
    bool counts_abandoned; /* A span that is dropped without being closed counts as `unwound`. */
    bool is_required;      /* If the span does not fit, an event is lost and not only its values. */
};

/* Computes the key that the other functions use. */
void emit_span_key(struct emitter *emitter, const struct span_request *span, struct label fail);
/* Opens the span with the value that starts at the cell, and abandons any with the same key. */
void emit_span_open(struct emitter *emitter, const struct span_request *span, struct cell value,
                    struct label table_full);
/* Points R0 at the span's value. */
void emit_span_find(struct assembly *code, struct label absent);
void emit_span_close(struct assembly *code);
/* Drops the span, if it is open, because its closing hit will never come. */
void emit_span_abandon(struct emitter *emitter, const struct span_request *span, struct label next);
