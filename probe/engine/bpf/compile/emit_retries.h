/*
 * The programs for system calls cannot sleep, so they fail to read a page that is not resident. The
 * system call then faults that page in itself. So a probe whose read has failed keeps its values in
 * a span, and a second probe, its retry, reads the missing ones when the call returns. An exec has
 * its retry earlier, just before it replaces the memory.
 */
#pragma once

#include "emit_probe.h"
#include "emit_spans.h"

/* The function that commits an exec. The arguments and the environment have been copied by then. */
#define EXEC_COMMIT_FUNCTION "begin_new_exec"

/* Returns whether the tree reads memory, and has the same value at the return as at the entry. */
bool expr_can_be_retried(const struct tracepoint *call, const struct expr *expr);
bool input_can_be_retried(const struct tracepoint *call, const struct input *input);
bool input_has_retry(const struct probe *probe, const struct input *input);

/* Falls through unless a read has faulted. Otherwise the site's retry finishes the hit. */
void emit_wait_for_retry(struct emitter *emitter, const struct probe *probe, struct label done);
/* Falls through with the completed record, if one was waiting. */
void emit_retry_of_record(struct emitter *emitter, const struct probe *probe, struct label done);
/* Completes the values in the span of the call's entry. */
void emit_retry_of_save(struct emitter *emitter, const struct probe *probe,
                        const struct span_request *call, struct label done);
/* Jumps to `replaced` at the return of an exec that has succeeded. */
void emit_unless_memory_is_replaced(struct emitter *emitter, const struct probe *probe,
                                    struct label replaced);
